# Pteron as a backend of ExecuTorch's runtime, built against the installed ExecuTorch.
enable_language(CXX)
find_package(executorch 1.6 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(pteron_executorch SHARED ${sources})
target_include_directories(pteron_executorch PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>")
target_link_libraries(pteron_executorch PUBLIC pteron executorch::runtime PRIVATE pteron_warnings)
set_target_properties(pteron_executorch PROPERTIES
    EXPORT_NAME executorch
    SOVERSION ${abi_version}
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    INSTALL_RPATH "${origin};${EXECUTORCH_RUNTIME_LIBRARY_DIR}"
)
# A program needs no symbol of it, which would let the linker leave it out.
if(NOT APPLE)
    target_link_options(pteron_executorch INTERFACE
        "LINKER:--push-state,--no-as-needed,$<TARGET_FILE:$<TARGET_NAME:pteron_executorch>>,--pop-state")
endif()

# For find_package(pteron_executorch).
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/pteron_executorch")
install(TARGETS pteron_executorch EXPORT pteron_executorch)
install(EXPORT pteron_executorch NAMESPACE pteron:: FILE targets.cmake DESTINATION "${package_dir}")
install(FILES pteron_executorch-config.cmake DESTINATION "${package_dir}")
install(FILES pteron_executorch.h TYPE INCLUDE)
