/* Allocation, and bytes that grow. */
#pragma once

#include <stddef.h>

__attribute__((noreturn)) void exit_for_memory(void);

/* Zeroed memory, even for a count of 0. Running out ends the command with status 1. */
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size);

/* Resizes memory from `allocate`, or NULL. What is added is not zeroed. */
__attribute__((returns_nonnull)) void *reallocate(void *memory, size_t size);

typedef struct Bytes {
    char *data; /* the caller's to free; a NUL follows the last byte */
    size_t size;
} Bytes;

/* Adds to the end of bytes that started zeroed. */
void bytes_append(Bytes *bytes, const char *more, size_t size);
