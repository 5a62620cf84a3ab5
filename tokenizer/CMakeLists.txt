option(PTERON_TOKENIZER "Build the tokenizer, if PCRE2, utf8proc and jansson are installed" ON)
if(NOT PTERON_TOKENIZER)
    return()
endif()

set(names PCRE2 UTF8PROC JANSSON)
set(libraries pcre2-8 utf8proc jansson)
set(headers pcre2.h utf8proc.h jansson.h)
foreach(name library header IN ZIP_LISTS names libraries headers)
    find_path(PTERON_${name}_DIR ${header} DOC "The folder with ${header}")
    find_library(PTERON_${name}_LIBRARY ${library})
    if(NOT PTERON_${name}_DIR OR NOT PTERON_${name}_LIBRARY)
        message(STATUS "Pteron will have no tokenizer: ${library} or its header is missing")
        return()
    endif()
    list(APPEND found_folders ${PTERON_${name}_DIR})
    list(APPEND found_libraries ${PTERON_${name}_LIBRARY})
endforeach()

# libpteron hides its base library, so this one has a copy of its own.
set(base api.c arena.c error.c file_kind.c path_${platform}.c table.c text.c utf8.c)
list(TRANSFORM base PREPEND ${PROJECT_SOURCE_DIR}/src/base/)
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(pteron_tokenizer SHARED ${sources} ${base})
target_include_directories(pteron_tokenizer PRIVATE ../src
    PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_compile_definitions(pteron_tokenizer PRIVATE PTERON_BUILDING)
target_include_directories(pteron_tokenizer SYSTEM PRIVATE ${found_folders})
target_link_libraries(pteron_tokenizer PRIVATE ${found_libraries} pteron_warnings)
set_target_properties(pteron_tokenizer PROPERTIES
    EXPORT_NAME tokenizer
    SOVERSION ${abi_version}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    INSTALL_RPATH "${origin}"
    INSTALL_RPATH_USE_LINK_PATH ON
)
