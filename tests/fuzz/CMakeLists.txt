# The core on a GPU that checks what it is asked to do, and does nothing.
add_library(pteron_idle OBJECT idle_gpu.c)
target_link_libraries(pteron_idle PUBLIC pteron_core pteron_warnings)
target_sources(pteron_idle INTERFACE "$<FILTER:$<TARGET_OBJECTS:pteron_core>,EXCLUDE,/webgpu_>")

add_library(pteron_writer OBJECT draft.c flat_writer.c)
target_link_libraries(pteron_writer PUBLIC pteron_core pteron_warnings)

# They measure time and memory, so only a release build of them says anything.
add_library(pteron_cost OBJECT cost.c)
target_link_libraries(pteron_cost PUBLIC pteron_writer)
foreach(name IN ITEMS limits growth)
    add_executable(${name} ${name}.c)
    target_link_libraries(${name} PRIVATE pteron_cost pteron_writer pteron_idle)
endforeach()

# Any compiler builds these objects, so that lint sees them. Only clang can link them.
file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
add_library(pteron_fuzzing OBJECT addresses.c exercise.c faults.c parts.c)
target_link_libraries(pteron_fuzzing PUBLIC pteron_idle)
add_custom_target(fuzzers)
set(wrapped emit_task malloc calloc realloc arena_alloc arena_copy arena_string list_make_room gpu_check
    gpu_buffer_create gpu_buffer_clear gpu_compile_start gpu_compile_finish gpu_submit gpu_time
    gpu_read_bytes precompile_first_run)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
foreach(source IN LISTS targets)
    cmake_path(GET source STEM name)
    add_library(${name}_object OBJECT "${source}")
    target_link_libraries(${name}_object PUBLIC pteron_fuzzing)
    if(PTERON_FUZZ)
        add_executable(${name})
        target_link_libraries(${name} PRIVATE
            ${name}_object pteron_fuzzing pteron_writer pteron_idle)
        target_link_options(${name} PRIVATE -fsanitize=fuzzer ${wrapped})
        set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}")
        add_dependencies(fuzzers ${name})
    endif()
endforeach()
if(PTERON_FUZZ)
    target_sources(fuzz_picture PRIVATE ../../cli/picture_file.c)
    target_include_directories(fuzz_picture SYSTEM PRIVATE ${PTERON_EXIF_DIR})
    target_link_libraries(fuzz_picture PRIVATE ${PTERON_EXIF_LIBRARY})

    # The linker cannot wrap the calls within a shared library, so this takes its parts.
    target_link_options(pteron_tokenizer PRIVATE -fsanitize=fuzzer-no-link)
    foreach(name IN ITEMS fuzz_tokenizer fuzz_folder)
        target_sources(${name} PRIVATE
            "$<FILTER:$<TARGET_OBJECTS:pteron_tokenizer>,EXCLUDE,/src/base/>")
        target_link_libraries(${name} PRIVATE
            ${PTERON_PCRE2_LIBRARY} ${PTERON_UTF8PROC_LIBRARY} ${PTERON_JANSSON_LIBRARY})
    endforeach()

    set(of_command chat_form.c chat_prompt.c jinja_lexer.c memory.c outline.c sampling_defaults.c)
    list(TRANSFORM of_command PREPEND ../../cli/)
    target_sources(fuzz_folder PRIVATE ${of_command})
endif()
