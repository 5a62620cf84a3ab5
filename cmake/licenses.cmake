# Copies the licence of each library that a wheel holds, from where that library is installed.

# The first of the patterns that matches any file wins.
function(install_license name)
    foreach(pattern IN LISTS ARGN)
        file(GLOB texts LIST_DIRECTORIES false "${pattern}")
        foreach(text IN LISTS texts)
            # Debian's files refer to the common licences, and do not quote them.
            file(READ "${text}" content)
            string(REGEX MATCHALL "/usr/share/common-licenses/[-.A-Za-z0-9]*[A-Za-z0-9]" common
                   "${content}")
            foreach(path IN LISTS text common)
                file(REAL_PATH "${path}" path)
                install(FILES "${path}" DESTINATION "licenses/${name}" OPTIONAL)
            endforeach()
        endforeach()
        if(texts)
            return()
        endif()
    endforeach()
    message(WARNING "The licence of ${name} was not found. Add it before you pass the wheel on.")
endfunction()

# Looks in the prefix that holds the header: as Debian, then Fedora, Arch and MSYS2, then Homebrew
# and conda lay it out.
function(install_license_of_package name header)
    file(REAL_PATH "${header}" header)
    string(REGEX REPLACE "(.*)/include/.*" "\\1" prefix "${header}")
    install_license(${name}
        "${prefix}/share/doc/lib${name}-dev/copyright" "${prefix}/share/licenses/*${name}*/*"
        "${prefix}/share/doc/*${name}/LICEN[CS]E*" "${prefix}/share/doc/*${name}/COPYING*"
        "${prefix}/LICEN[CS]E*" "${prefix}/COPYING*")
endfunction()

# Those that are linked in, with a list: a few crates name their licence and hold no text of it.
function(install_licenses_of_crates)
    set(in_crate WORKING_DIRECTORY "${crate_dir}" COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND "${PTERON_CARGO}" tree --locked --edges normal,no-proc-macro
                            --prefix none --no-dedupe --format "{p} | {l} | {r}"
                    OUTPUT_VARIABLE tree ${in_crate})
    execute_process(COMMAND "${PTERON_CARGO}" metadata --locked --format-version 1
                            --filter-platform "${cargo_host}"
                    OUTPUT_VARIABLE metadata ${in_crate})
    string(REPLACE "\\\\" "/" metadata "${metadata}")
    string(REGEX MATCHALL "[^\n]+" crates "${tree}")
    list(POP_FRONT crates) # Pteron's own.
    list(REMOVE_DUPLICATES crates)
    list(SORT crates)
    foreach(crate IN LISTS crates)
        string(REGEX REPLACE "^([^ ]+) v([^ ]+).*" "\\1-\\2" name "${crate}")
        string(REPLACE "+" "[+]" pattern "${name}")
        string(REGEX MATCH "\"manifest_path\":\"([^\"]*/${pattern})/Cargo.toml" _ "${metadata}")
        set(folder "${CMAKE_MATCH_1}")
        file(GLOB texts LIST_DIRECTORIES false "${folder}/[Ll][Ii][Cc][Ee][Nn][CcSs][Ee]*"
             "${folder}/COPY*" "${folder}/NOTICE*")
        install(FILES ${texts} DESTINATION "licenses/crates/${name}")
    endforeach()
    list(APPEND crates "Rust's standard library | MIT OR Apache-2.0 | https://github.com/rust-lang/rust")
    list(JOIN crates "\n" listed)
    file(WRITE "${PROJECT_BINARY_DIR}/crates.txt" "${listed}\n")
    install(FILES "${PROJECT_BINARY_DIR}/crates.txt" DESTINATION licenses/crates)
endfunction()

if(TARGET pteron_wgpu)
    install_licenses_of_crates()
else()
    install_license(wgpu "${webgpu_dir}/LICENSE*"
                    "${webgpu_dir}/../../wgpu-${wgpu_version}.dist-info/licenses/*")
endif()
if(TARGET pteron_stb)
    install_license_of_package(stb "${PTERON_STB_DIR}/stb_image.h")
    install_license_of_package(exif "${PTERON_EXIF_DIR}/libexif/exif-data.h")
endif()
if(TARGET pteron_tokenizer)
    install_license_of_package(pcre2 "${PTERON_PCRE2_DIR}/pcre2.h")
    install_license_of_package(utf8proc "${PTERON_UTF8PROC_DIR}/utf8proc.h")
    install_license_of_package(jansson "${PTERON_JANSSON_DIR}/jansson.h")
endif()
