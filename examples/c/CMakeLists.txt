# Builds the example against an installed Pteron: see docs/building.md.
cmake_minimum_required(VERSION 3.21)
project(classify LANGUAGES C)

find_package(pteron 0.1 REQUIRED)
add_executable(classify classify.c)
target_link_libraries(classify PRIVATE pteron::pteron)
