# The core as WebAssembly, with the back ends of this folder in place of the native ones. What
# only debugging needs is a module apart, which few pages download.
list(FILTER core_sources EXCLUDE REGEX "/gpu/webgpu_[a-z]+\\.c$|_(posix|windows)\\.c$")
set(here "${CMAKE_CURRENT_LIST_DIR}")
add_library(core OBJECT ${core_sources} shader_files.c report_page.c
    "${here}/gpu.c" "${here}/program.c" "${here}/reply.c" "${here}/system.c")
set_target_properties(core PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_include_directories(core PUBLIC include src "${here}/libc")
target_compile_definitions(core PUBLIC _GNU_SOURCE)
target_compile_options(core PUBLIC -Oz -flto -mbulk-memory -mnontrapping-fptoint -msign-ext)
target_link_libraries(core PUBLIC pteron_warnings)
# With the stack first, an overflow traps instead of reaching the data.
target_link_options(core INTERFACE -Oz -flto -mexec-model=reactor
    "LINKER:--stack-first,-z,stack-size=2097152,--export=malloc,--export=free")

# A module holds what its exports reach.
function(add_module name)
    list(TRANSFORM ARGN PREPEND "${here}/")
    add_executable(${name} ${ARGN})
    set_target_properties(${name} PROPERTIES SUFFIX .linked.wasm POSITION_INDEPENDENT_CODE OFF)
    target_link_libraries(${name} PRIVATE core)
    add_custom_command(TARGET ${name} POST_BUILD
        COMMAND "${PROJECT_SOURCE_DIR}/web/node_modules/.bin/wasm-opt" $<TARGET_FILE:${name}>
                -Oz -Oz --low-memory-unused --zero-filled-memory
                --strip-debug --strip-producers -o ${name}.wasm
        VERBATIM)
endfunction()
add_module(pteron generator.c model.c session.c transcriber.c)
add_module(debug debug.c)

# Only this compiler knows where its libc lies, and clang-tidy reads the same commands.
set(CMAKE_C_STANDARD_INCLUDE_DIRECTORIES ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES})
list(FILTER CMAKE_C_STANDARD_INCLUDE_DIRECTORIES INCLUDE REGEX "wasm32-wasi")
