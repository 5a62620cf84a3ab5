/* What differs between operating systems: system_posix.c and system_windows.c. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* Makes the terminal take UTF-8 and escape sequences, where it does not already. */
void system_prepare_terminal(void);

/* Whether `path[at]` parts the name of a folder from what is in it. */
bool system_ends_folder(const char *path, size_t at);

/* stdout or stderr, if the path names the file that it writes to; otherwise NULL. */
FILE *system_standard_stream(const char *path);

/* Opens a new file for writing. Sets errno if it fails, to EEXIST if the name is taken. */
FILE *system_create_file(const char *path);

bool system_is_folder(const char *path);

/* Sets errno if it fails. */
bool system_make_folder(const char *path);

/* The file that a symbolic link leads to, from malloc; or NULL to take the path as it is. */
char *system_follow_links(const char *path);

/* Puts `replacement` in the place of `path`, in one step. Sets errno if it fails. */
bool system_replace_file(const char *path, const char *replacement);
