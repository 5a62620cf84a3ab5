option(PTERON_PICTURES "Read PNG and JPEG pictures, if stb and libexif are installed" ON)

add_executable(pteron_cli
    classes.c
    command_bench.c
    command_certify.c
    command_compare.c
    command_devices.c
    command_generate.c
    command_inspect.c
    command_profile.c
    command_run.c
    file.c
    inputs.c
    json.c
    loader.c
    main.c
    memory.c
    options.c
    picture.c
    progress.c
    report.c
    system_${platform}.c
    tensor.c
    terminal.c
    values.c
)
# libpteron hides its base library, so the command has a copy of what it needs.
set(base dtype.c json.c path_${platform}.c shape_text.c text.c utf8.c)
list(TRANSFORM base PREPEND ${PROJECT_SOURCE_DIR}/src/base/)
target_sources(pteron_cli PRIVATE ${base})
target_include_directories(pteron_cli PRIVATE ../src)
target_compile_features(pteron_cli PRIVATE c_std_11)
target_compile_definitions(pteron_cli PRIVATE _XOPEN_SOURCE=700 _FILE_OFFSET_BITS=64)
target_link_libraries(pteron_cli PRIVATE pteron pteron_warnings m)

find_path(PTERON_STB_DIR stb_image.h PATH_SUFFIXES stb DOC "The folder with stb's headers")
find_path(PTERON_EXIF_DIR libexif/exif-data.h DOC "The folder above libexif's headers")
find_library(PTERON_EXIF_LIBRARY exif)
if(PTERON_PICTURES AND PTERON_STB_DIR AND PTERON_EXIF_DIR AND PTERON_EXIF_LIBRARY)
    # stb is compiled in, so that the command needs no library of it, and apart from our warnings.
    add_library(pteron_stb OBJECT bitmap_stb.c)
    target_include_directories(pteron_stb SYSTEM PRIVATE ${PTERON_STB_DIR})
    target_include_directories(pteron_stb PRIVATE ../include)
    target_sources(pteron_cli PRIVATE picture_file.c)
    target_include_directories(pteron_cli SYSTEM PRIVATE ${PTERON_EXIF_DIR})
    target_link_libraries(pteron_cli PRIVATE pteron_stb ${PTERON_EXIF_LIBRARY})
else()
    message(STATUS "The pteron command will not read pictures: that needs stb and libexif")
    target_sources(pteron_cli PRIVATE bitmap_absent.c)
endif()

if(TARGET pteron_tokenizer)
    target_sources(pteron_cli PRIVATE
        chat.c chat_form.c chat_prompt.c generate.c jinja_lexer.c outline.c reply.c
        sampling_defaults.c)
    target_include_directories(pteron_cli SYSTEM PRIVATE ${PTERON_JANSSON_DIR})
    target_link_libraries(pteron_cli PRIVATE pteron_tokenizer ${PTERON_JANSSON_LIBRARY})
else()
    target_sources(pteron_cli PRIVATE generate_absent.c)
endif()

if(WIN32)
    enable_language(RC)
    target_sources(pteron_cli PRIVATE pteron.rc)
    # The shader compiler recurses deeply; this is what other systems give. winpthreads has the clock.
    target_link_options(pteron_cli PRIVATE LINKER:--stack,8388608)
    target_link_libraries(pteron_cli PRIVATE Threads::Threads)
endif()

set_target_properties(pteron_cli PROPERTIES
    OUTPUT_NAME pteron
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    BUILD_RPATH_USE_ORIGIN ON
    INSTALL_RPATH "${origin}/${libraries_from_programs}"
    INSTALL_RPATH_USE_LINK_PATH ON
)
