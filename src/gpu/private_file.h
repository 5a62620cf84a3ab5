/* Files that only this user can have written: private_file_posix.c and private_file_windows.c. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* A draft that is older than this was left by a process that died. */
enum { ABANDONED_DRAFT_SECONDS = 60 };

/* For reading. NULL if it is missing, or is no plain file, or others could have changed it. */
FILE *private_file_open(const char *path);
/* Creates a draft, and the folders above it. NULL if another process is writing the same. It
 * changes the path as it goes, and then restores it. */
FILE *private_file_create(char *path);
bool private_file_rename(const char *from, const char *to);
void private_file_remove(const char *path);
