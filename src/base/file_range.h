#pragma once

#include <stdint.h>

/* Bytes of one of a program's files: 0 is the .pte, and its .ptd files follow. */
typedef struct FileRange {
    uint64_t file;
    uint64_t offset;
    uint64_t size;
} FileRange;
