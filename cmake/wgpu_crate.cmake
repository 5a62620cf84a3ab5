# Builds Pteron's own WebGPU library from wgpu/, where cargo can: that is the target pteron_wgpu.
option(PTERON_WGPU_CRATE "Build the WebGPU library from the wgpu crate, if cargo can" ON)
if(NOT PTERON_WGPU_CRATE OR CMAKE_CROSSCOMPILING)
    return()
endif()

set(crate_dir "${PROJECT_SOURCE_DIR}/wgpu")
set(without_crate "Pteron takes stock wgpu-native, which has neither matrix units nor a pipeline cache")
file(STRINGS "${crate_dir}/Cargo.toml" least_rust REGEX "^rust-version")
string(REGEX MATCH "[0-9.]+" least_rust "${least_rust}")

find_program(PTERON_CARGO cargo)
execute_process(COMMAND "${PTERON_CARGO}" --version --verbose WORKING_DIRECTORY "${crate_dir}"
                OUTPUT_VARIABLE about_cargo ERROR_QUIET)
string(REGEX MATCH "release: ([0-9.]+).*host: ([^\r\n]+)" has_cargo "${about_cargo}")
set(cargo_host "${CMAKE_MATCH_2}")
if(NOT has_cargo OR CMAKE_MATCH_1 VERSION_LESS least_rust)
    message(NOTICE "Without cargo ${least_rust} or later, ${without_crate}.")
    return()
endif()

# cargo builds for its own host, which may not be what the C compiler was asked for.
string(REGEX REPLACE "-.*" "" cargo_processor "${cargo_host}")
string(REPLACE aarch64 arm64 cargo_processor "${cargo_processor}")
if(APPLE AND CMAKE_OSX_ARCHITECTURES AND NOT CMAKE_OSX_ARCHITECTURES STREQUAL cargo_processor)
    message(NOTICE "Since cargo builds for ${cargo_host} alone, ${without_crate}.")
    return()
endif()

execute_process(COMMAND "${PTERON_CARGO}" fetch --locked --quiet --target "${cargo_host}"
                WORKING_DIRECTORY "${crate_dir}" RESULT_VARIABLE failed ERROR_VARIABLE cause)
if(failed)
    message(WARNING "cargo could not fetch the crates, so ${without_crate}.\n${cause}")
    return()
endif()

# Builds that share this folder compile the crates once.
set(cargo_target_dir "$ENV{CARGO_TARGET_DIR}")
if(NOT cargo_target_dir)
    set(cargo_target_dir "${PROJECT_BINARY_DIR}/cargo")
endif()
file(TO_CMAKE_PATH "${cargo_target_dir}" cargo_target_dir)
cmake_path(ABSOLUTE_PATH cargo_target_dir)
set(cargo_options --release --locked --target-dir "${cargo_target_dir}")

set(crate_file_name "libpteron_wgpu${CMAKE_SHARED_LIBRARY_SUFFIX}")
set(built_name "${crate_file_name}")
if(WIN32)
    set(built_name pteron_wgpu.dll)
endif()
file(GLOB crate_sources CONFIGURE_DEPENDS "${crate_dir}/Cargo.*" "${crate_dir}/src/*.rs")

# cargo goes by the times of files, and an sdist's are old. In a shared folder it would keep the
# library of another version.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${crate_sources})
set(sources_hash "")
foreach(source IN LISTS crate_sources)
    file(SHA256 "${source}" hash)
    string(SHA256 sources_hash "${sources_hash}${hash}")
endforeach()
set(cargo "${CMAKE_COMMAND}" -E env "PTERON_WGPU_SOURCES=${sources_hash}" "${PTERON_CARGO}")

add_custom_command(
    OUTPUT "${PROJECT_BINARY_DIR}/${crate_file_name}"
    COMMAND ${cargo} build ${cargo_options}
    COMMAND "${CMAKE_COMMAND}" -E copy "${cargo_target_dir}/release/${built_name}"
            "${PROJECT_BINARY_DIR}/${crate_file_name}"
    DEPENDS ${crate_sources}
    WORKING_DIRECTORY "${crate_dir}"
    USES_TERMINAL VERBATIM)
add_custom_target(pteron_wgpu ALL DEPENDS "${PROJECT_BINARY_DIR}/${crate_file_name}")
