# Builds the example against an installed Pteron and ExecuTorch: see docs/executorch.md.
cmake_minimum_required(VERSION 3.28)
project(run LANGUAGES CXX)

find_package(pteron_executorch REQUIRED)
add_executable(run run.cpp)
target_link_libraries(run PRIVATE pteron::executorch executorch::kernels_optimized)
