cmake_minimum_required(VERSION 3.21)
file(STRINGS include/pteron.h version_line REGEX "^#define PTERON_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(pteron VERSION ${version} LANGUAGES C
        DESCRIPTION "Runs ExecuTorch programs on any GPU through WebGPU")

option(PTERON_EXECUTORCH "Build the backend for ExecuTorch's runtime" OFF)
option(PTERON_TESTS "Build the C tests" OFF)
option(PTERON_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(PTERON_FUZZ "Build the fuzzers, which need clang and PTERON_SANITIZE" OFF)
option(PTERON_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(PTERON_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g -O1)
    add_link_options(-fsanitize=address,undefined)
    add_compile_definitions(PTERON_SANITIZE)
endif()
if(PTERON_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# Initializers that leave fields zero are the idiom here.
add_library(pteron_warnings INTERFACE)
target_compile_options(pteron_warnings INTERFACE
    -Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${PTERON_WERROR}>:-Werror>)

file(GLOB shaders CONFIGURE_DEPENDS src/kernels/wgsl/*.wgsl)
add_custom_command(
    OUTPUT shader_files.c
    COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${PROJECT_SOURCE_DIR}/src/kernels/wgsl"
            -DOUTPUT=shader_files.c -P "${PROJECT_SOURCE_DIR}/cmake/embed_shaders.cmake"
    DEPENDS ${shaders} cmake/embed_shaders.cmake
    VERBATIM)

file(READ src/debug/report.html report_page HEX)
string(REGEX REPLACE "(..)" "0x\\1," report_page "${report_page}")
file(CONFIGURE OUTPUT report_page.c CONTENT "const char REPORT_PAGE[] = {${report_page}0};\n")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/debug/report.html)

file(GLOB core_sources CONFIGURE_DEPENDS src/*/*.c)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL wasm32)
    include(web/wasm/module.cmake)
    return()
endif()

include(cmake/platform.cmake)
list(FILTER core_sources EXCLUDE REGEX "_${other_platform}\\.c$")

include(cmake/webgpu.cmake)
find_package(Threads REQUIRED)
set(stock_file_name "libwgpu_native${CMAKE_SHARED_LIBRARY_SUFFIX}")
configure_file("${WEBGPU_LIBRARY}" "${stock_file_name}" COPYONLY)
include(cmake/wgpu_crate.cmake)
if(TARGET pteron_wgpu)
    set(webgpu_file_name "${crate_file_name}")
else()
    set(webgpu_file_name "${stock_file_name}")
endif()

# The C tests link these objects themselves, to reach what the library hides.
add_library(pteron_core OBJECT ${core_sources} shader_files.c report_page.c)
target_include_directories(pteron_core PUBLIC include src)
target_include_directories(pteron_core SYSTEM PUBLIC "${WEBGPU_INCLUDE_DIR}")
target_compile_definitions(pteron_core PUBLIC
    PTERON_BUILDING _GNU_SOURCE _FILE_OFFSET_BITS=64 PTERON_WEBGPU_FILE_NAME="${webgpu_file_name}")
target_link_libraries(pteron_core PUBLIC m Threads::Threads ${CMAKE_DL_LIBS} PRIVATE pteron_warnings)

# The number in each SONAME. It goes up only if a program that was linked earlier would break.
set(abi_version 0)
add_library(pteron SHARED)
set_target_properties(pteron PROPERTIES SOVERSION ${abi_version})
target_link_libraries(pteron PRIVATE pteron_core)
target_include_directories(pteron PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")

add_subdirectory(tokenizer)
add_subdirectory(cli)
include(cmake/install.cmake)
if(PTERON_EXECUTORCH)
    add_subdirectory(backend)
endif()
if(PTERON_TESTS)
    enable_testing()
    add_subdirectory(tests/c)
endif()
if(PTERON_TESTS OR PTERON_FUZZ)
    add_subdirectory(tests/fuzz)
endif()
