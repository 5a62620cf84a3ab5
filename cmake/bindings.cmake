# The wheel's pteron/_bindings.py. In a checkout, the Makefile writes it.
find_package(Python COMPONENTS Interpreter REQUIRED)
file(GLOB headers CONFIGURE_DEPENDS include/*.h)
add_custom_command(
    OUTPUT _bindings.py
    COMMAND Python::Interpreter "${PROJECT_SOURCE_DIR}/scripts/make_bindings.py" _bindings.py ${headers}
    DEPENDS scripts/make_bindings.py ${headers}
    VERBATIM)
add_custom_target(pteron_bindings ALL DEPENDS _bindings.py)
install(FILES "${PROJECT_BINARY_DIR}/_bindings.py" DESTINATION .)
