/* Files by path. file_posix.c has those on disk; the web package brings its own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct OpenFile OpenFile;

bool file_exists(const char *path);
/* These two return NULL, or else the cause of their failure. */
const char *file_open(const char *path, OpenFile **out_file, uint64_t *out_size);
const char *file_read_at(OpenFile *file, uint64_t offset, size_t size, void *into);
void file_close(OpenFile *file);
