/* Files. Like everything in the CLI that can fail, these say why on stderr. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "memory.h"

/* Reads to the end, so the path can name a pipe. */
bool file_read(const char *path, Bytes *out_bytes);

/* Says that a file is not `wanted`, and what it is instead. Always false. */
bool file_fail_wrong_kind(const char *path, Bytes file, const char *wanted, const char *mend);

/* Whole or not at all: after a failure, the file is as it was. */
bool file_write(const char *path, const void *header, size_t header_size, const void *body,
                size_t body_size);

/* Makes a folder and those above it, unless they exist. */
bool file_make_folder(const char *path);
