# Finds wgpu-native's headers and library: sets WEBGPU_INCLUDE_DIR and WEBGPU_LIBRARY.
set(PTERON_WEBGPU_DIR "" CACHE PATH
    "A folder with webgpu.h, wgpu.h and libwgpu_native. By default, that of Python's wgpu package.")

set(webgpu_dir "${PTERON_WEBGPU_DIR}")
if(NOT webgpu_dir)
    find_package(Python COMPONENTS Interpreter REQUIRED)
    execute_process(
        COMMAND "${Python_EXECUTABLE}" -c
                "import importlib.util as u; print(u.find_spec('wgpu').submodule_search_locations[0])"
        OUTPUT_VARIABLE webgpu_dir OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    string(APPEND webgpu_dir "/resources")
endif()

find_path(WEBGPU_INCLUDE_DIR wgpu.h PATHS "${webgpu_dir}" PATH_SUFFIXES include include/webgpu
          NO_DEFAULT_PATH NO_CACHE)
find_library(WEBGPU_LIBRARY NAMES wgpu_native-release wgpu_native PATHS "${webgpu_dir}"
             PATH_SUFFIXES lib NO_DEFAULT_PATH NO_CACHE)
if(NOT WEBGPU_INCLUDE_DIR OR NOT WEBGPU_LIBRARY)
    message(FATAL_ERROR "wgpu-native was not found. Run `pip install wgpu==0.32.0`, or set "
                        "PTERON_WEBGPU_DIR to a folder that holds wgpu-native 29.")
endif()
