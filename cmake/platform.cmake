# What differs between operating systems. Sources that do are named *_posix.c and *_windows.c.
include(GNUInstallDirs)

if(MSVC)
    message(FATAL_ERROR "Pteron needs GCC or Clang, with POSIX threads. On Windows, install "
                        "MinGW-w64 (in MSYS2: mingw-w64-ucrt-x86_64-gcc) and put it on the PATH.")
endif()

if(WIN32)
    set(platform windows)
    set(other_platform posix)
    # C99's printf, and no DLL of the compiler's to carry along.
    add_compile_definitions(__USE_MINGW_ANSI_STDIO=1 WIN32_LEAN_AND_MEAN)
    add_link_options(-static)
    # A DLL is looked for beside the program.
    set(shared_library_dir "${CMAKE_INSTALL_BINDIR}")
else()
    set(platform posix)
    set(other_platform windows)
    set(shared_library_dir "${CMAKE_INSTALL_LIBDIR}")
endif()

# Installed files find each other by relative paths, so the whole can be moved.
if(APPLE)
    set(origin "@loader_path")
else()
    set(origin "$ORIGIN")
endif()
file(RELATIVE_PATH libraries_from_programs
     "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
