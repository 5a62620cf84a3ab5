/* Paths are bytes on POSIX systems, and UTF-8 on Windows, whose own calls take UTF-16. */
#pragma once

#include <stdio.h>

/* How much of a path comes before the name of its file. */
size_t path_folder_length(const char *path);

/* As fopen does. Programs that the process starts do not inherit the file. */
FILE *path_open_to_read(const char *path);

#ifdef _WIN32
/* From malloc. Sets errno if it fails. */
wchar_t *path_widen(const char *path);
#endif
