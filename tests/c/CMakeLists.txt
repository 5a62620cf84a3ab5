find_path(CMOCKA_INCLUDE_DIR cmocka.h REQUIRED)
find_library(CMOCKA_LIBRARY cmocka REQUIRED)

add_library(pteron_test_support OBJECT support.c rig.c classifier.c)
target_include_directories(pteron_test_support SYSTEM PUBLIC "${CMOCKA_INCLUDE_DIR}")
target_compile_definitions(pteron_test_support PUBLIC
    FASHION="${PROJECT_SOURCE_DIR}/examples/fashion/" TESTS="${CMAKE_CURRENT_SOURCE_DIR}/")
target_link_libraries(pteron_test_support PUBLIC pteron_core pteron_warnings "${CMOCKA_LIBRARY}")

file(GLOB tests CONFIGURE_DEPENDS test_*.c)
if(APPLE) # Its linker cannot wrap functions.
    list(FILTER tests EXCLUDE REGEX test_injection)
endif()
if(NOT TARGET pteron_wgpu)
    list(FILTER tests EXCLUDE REGEX "/test_own_[a-z]+\\.c$")
elseif(APPLE) # Metal has no pipeline cache.
    list(FILTER tests EXCLUDE REGEX test_own_cache)
endif()
foreach(source IN LISTS tests)
    cmake_path(GET source STEM name)
    add_executable(${name} "${source}")
    target_link_libraries(${name} PRIVATE pteron_test_support pteron_core)
    # The core looks for the WebGPU library beside the binary that holds it.
    set_target_properties(${name} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}" ENABLE_EXPORTS ON)
    add_test(NAME ${name} COMMAND ${name})
    # Once more on wgpu-native, but for those that need our own library, and the slow ones.
    if(TARGET pteron_wgpu AND NOT name MATCHES "^test_(own_|tiles|attention)")
        add_test(NAME ${name}_stock COMMAND ${name})
        set_tests_properties(${name}_stock PROPERTIES
            ENVIRONMENT "PTERON_WEBGPU_LIBRARY=${CMAKE_BINARY_DIR}/${stock_file_name}")
    endif()
endforeach()
if(TARGET pteron_wgpu)
    add_test(NAME test_wgpu_abi COMMAND ${cargo} test ${cargo_options}
             WORKING_DIRECTORY "${crate_dir}")
    set_tests_properties(test_wgpu_abi PROPERTIES
        ENVIRONMENT "CC=${CMAKE_C_COMPILER};WEBGPU_INCLUDE_DIR=${WEBGPU_INCLUDE_DIR}")
endif()

# Those of `make test`: the variants of kernels that only a C test can impose.
add_custom_target(quick_tests)
set(quick test_kernels test_planner)
if(TARGET pteron_wgpu)
    list(APPEND quick test_own_matrices)
    add_dependencies(quick_tests pteron_wgpu)
endif()
add_dependencies(quick_tests ${quick})
set_tests_properties(${quick} PROPERTIES LABELS quick)

set_tests_properties(test_tiles test_attention PROPERTIES COST 100) # The slowest start first.
target_sources(test_large_blob PRIVATE ../fuzz/flat_writer.c)
if(NOT APPLE)
    target_link_options(test_injection PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)
endif()
