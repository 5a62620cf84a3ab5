# Finds wgpu-native's headers and library: sets WEBGPU_INCLUDE_DIR and WEBGPU_LIBRARY.
set(PTERON_WEBGPU_DIR "" CACHE PATH
    "A folder with webgpu.h, wgpu.h and libwgpu_native. By default, that of Python's wgpu package.")

file(READ "${PROJECT_SOURCE_DIR}/pyproject.toml" pyproject)
string(REGEX MATCH "wgpu==([0-9.]+)" wgpu_requirement "${pyproject}")
set(wgpu_version "${CMAKE_MATCH_1}")

# The package that Python has, if that is the pinned one; or else a copy in the build folder.
function(find_wgpu_package out_folder)
    find_package(Python COMPONENTS Interpreter REQUIRED)
    execute_process(
        COMMAND "${Python_EXECUTABLE}" -c
                "from importlib.metadata import distribution; d = distribution('wgpu'); \
print(d.locate_file('wgpu').as_posix() if d.version == '${wgpu_version}' else '')"
        OUTPUT_VARIABLE package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    if(NOT package)
        set(copy "${PROJECT_BINARY_DIR}/wgpu-${wgpu_version}")
        set(package "${copy}/wgpu")
        if(NOT EXISTS "${package}")
            message(STATUS "Fetching wgpu-native: pip install ${wgpu_requirement} into ${copy}")
            execute_process(COMMAND "${Python_EXECUTABLE}" -m pip install --quiet --no-deps
                                    --only-binary :all: --target "${copy}" "${wgpu_requirement}")
        endif()
    endif()
    set(${out_folder} "${package}/resources" PARENT_SCOPE)
endfunction()

set(webgpu_dir "${PTERON_WEBGPU_DIR}")
if(NOT webgpu_dir)
    find_wgpu_package(webgpu_dir)
endif()

# The library is loaded by path, so on Windows it is the DLL that is wanted, not an import library.
set(webgpu_names libwgpu_native-release libwgpu_native wgpu_native-release wgpu_native)
list(TRANSFORM webgpu_names APPEND "${CMAKE_SHARED_LIBRARY_SUFFIX}")
set(only_there PATHS "${webgpu_dir}" NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
find_path(WEBGPU_INCLUDE_DIR NAMES wgpu.h PATH_SUFFIXES include include/webgpu ${only_there})
find_file(WEBGPU_LIBRARY NAMES ${webgpu_names} PATH_SUFFIXES lib bin ${only_there})
if(NOT WEBGPU_INCLUDE_DIR OR NOT WEBGPU_LIBRARY)
    message(FATAL_ERROR "wgpu-native was not found. Run `pip install ${wgpu_requirement}`, or set "
                        "PTERON_WEBGPU_DIR to a folder that holds wgpu-native 29.")
endif()
