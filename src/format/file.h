/* Files by path. file_posix.c and file_windows.c have those on disk; the web package has its own.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct FileHandle FileHandle;

bool file_exists(const char *path);
/* These two return NULL, or else the cause of their failure. */
const char *file_open(const char *path, FileHandle **out_file, uint64_t *out_size);
const char *file_read_at(FileHandle *file, uint64_t offset, size_t size, void *into);
void file_close(FileHandle *file);
