# The core as pteron.wasm, with the back ends of this folder in place of the native ones.
list(FILTER core_sources EXCLUDE REGEX "/gpu/webgpu_[a-z]+\\.c$|_(posix|windows)\\.c$")
file(GLOB web_sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.c")
add_executable(core ${core_sources} ${web_sources} shader_files.c report_page.c)
set_target_properties(core PROPERTIES SUFFIX .wasm POSITION_INDEPENDENT_CODE OFF)
target_include_directories(core PRIVATE include src "${CMAKE_CURRENT_LIST_DIR}/libc")
target_compile_definitions(core PRIVATE _GNU_SOURCE)
target_compile_options(core PRIVATE -Oz -flto -mbulk-memory -mnontrapping-fptoint -msign-ext)
target_link_libraries(core PRIVATE pteron_warnings)
# With the stack first, an overflow traps instead of reaching the data.
target_link_options(core PRIVATE -Oz -flto -mexec-model=reactor
    "LINKER:--stack-first,-z,stack-size=2097152,--export=malloc,--export=free")

# Asyncify lets a call be suspended while it waits: see src/instance.ts. It takes any call through a
# pointer for one that can wait, and those of libc would make nearly every function longer.
set(never_waiting "__fwritex,fwrite,vfprintf,sift,trinkle,__toread,__uflow")
add_custom_command(
    OUTPUT pteron.wasm
    COMMAND "${PROJECT_SOURCE_DIR}/web/node_modules/.bin/wasm-opt" $<TARGET_FILE:core>
            --asyncify "--pass-arg=asyncify-imports@waiting.*"
            "--pass-arg=asyncify-removelist@${never_waiting}" -Oz --strip-debug --strip-producers
            -o pteron.wasm
    DEPENDS core
    VERBATIM)
add_custom_target(module ALL DEPENDS pteron.wasm)

# Only this compiler knows where its libc lies, and clang-tidy reads the same commands.
set(CMAKE_C_STANDARD_INCLUDE_DIRECTORIES ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES})
list(FILTER CMAKE_C_STANDARD_INCLUDE_DIRECTORIES INCLUDE REGEX "wasm32-wasi")
