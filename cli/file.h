/* Memory and files. Like everything in the CLI that can fail, these say why on stderr. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Zeroed memory, even for a count of 0. Running out ends the command with status 1. */
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size);

/* Resizes memory from `allocate`, or NULL. What is added is not zeroed. */
__attribute__((returns_nonnull)) void *reallocate(void *memory, size_t size);

typedef struct FileBytes {
    char *data; /* the caller's to free; a NUL follows the last byte */
    size_t size;
} FileBytes;

/* Adds to the end of bytes that started zeroed. */
void bytes_append(FileBytes *bytes, const char *more, size_t size);

/* Reads to the end, so the path can name a pipe. */
bool file_read(const char *path, FileBytes *out_bytes);

/* Says that a file is not `wanted`, and what it is instead. Always false. */
bool file_fail_wrong_kind(const char *path, FileBytes file, const char *wanted, const char *mend);

/* Whole or not at all: after a failure, the file is as it was. */
bool file_write(const char *path, const void *header, size_t header_size, const void *body,
                size_t body_size);

/* Makes a folder and those above it, unless they exist. */
bool file_make_folder(const char *path);
