# What `cmake --install` writes, which is also the native part of the wheel.
include(CMakePackageConfigHelpers)

set(libraries pteron)
if(TARGET pteron_tokenizer)
    list(APPEND libraries pteron_tokenizer)
endif()

# A wheel cannot hold a link, and would get a second copy.
if(SKBUILD)
    set(without_links LIBRARY NAMELINK_SKIP)
endif()
install(TARGETS ${libraries} EXPORT pteron RUNTIME_DEPENDENCY_SET borrowed ${without_links}
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(TARGETS pteron_cli RUNTIME_DEPENDENCY_SET borrowed)
install(FILES "${PROJECT_BINARY_DIR}/${webgpu_file_name}" DESTINATION "${shared_library_dir}")
if(WIN32)
    find_file(PTERON_DXC dxcompiler.dll HINTS "$ENV{VULKAN_SDK}/Bin" NO_DEFAULT_PATH
              DOC "DXC 1.8.2502 or later, Direct3D's shader compiler")
    if(PTERON_DXC)
        configure_file("${PTERON_DXC}" dxcompiler.dll COPYONLY)
        install(FILES "${PTERON_DXC}" DESTINATION "${shared_library_dir}" RENAME dxcompiler.dll)
    endif()
endif()
install(DIRECTORY include/ TYPE INCLUDE)

# A wheel goes to machines that lack these. On macOS the copies would need new names as well, which
# is delocate's work.
if(SKBUILD AND NOT APPLE)
    cmake_path(GET CMAKE_C_COMPILER PARENT_PATH beside_compiler)
    install(RUNTIME_DEPENDENCY_SET borrowed DIRECTORIES "${beside_compiler}"
            PRE_INCLUDE_REGEXES "^lib(pcre2-8|utf8proc|jansson|exif|intl|iconv)[-.]"
            PRE_EXCLUDE_REGEXES ".*")
endif()

if(SKBUILD)
    include(cmake/bindings.cmake)
    include(cmake/licenses.cmake)
endif()

# For find_package(pteron).
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/pteron")
install(EXPORT pteron NAMESPACE pteron:: FILE pteron-config.cmake DESTINATION "${package_dir}")
write_basic_package_version_file(pteron-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES "${PROJECT_BINARY_DIR}/pteron-config-version.cmake" DESTINATION "${package_dir}")

# For pkg-config. The run path lets a program start from a prefix that the loader does not search.
file(RELATIVE_PATH headers_from_libraries
     "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
if(NOT WIN32)
    set(run_path " -Wl,-rpath,\${libdir}")
endif()
if(SKBUILD)
    return() # -l needs the links.
endif()
foreach(library IN LISTS libraries)
    configure_file(cmake/library.pc.in ${library}.pc @ONLY)
    install(FILES "${PROJECT_BINARY_DIR}/${library}.pc"
            DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endforeach()
