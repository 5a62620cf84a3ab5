include(CMakeFindDependencyMacro)
find_dependency(executorch 1.6)
find_dependency(pteron HINTS "${CMAKE_CURRENT_LIST_DIR}/../pteron")
include("${CMAKE_CURRENT_LIST_DIR}/targets.cmake")
