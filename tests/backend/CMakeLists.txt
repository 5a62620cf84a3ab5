# Built by the tests, against an installed Pteron.
cmake_minimum_required(VERSION 3.28)
project(hosts LANGUAGES CXX)

add_subdirectory(../../examples/executorch example)

find_package(pteron_executorch REQUIRED)
find_package(Threads REQUIRED)
add_executable(host host.cpp)
target_link_libraries(host PRIVATE pteron::executorch executorch::kernels_optimized Threads::Threads)

add_library(rival SHARED rival.cpp)
target_link_libraries(rival PRIVATE executorch::runtime)
