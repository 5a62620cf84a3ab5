/* Reads a constant as the GPU is to hold it, a bounded piece at a time. */
#pragma once

#include "format/pte.h"

/* Whole words, and never none. */
typedef struct Piece {
    uint64_t offset;
    const uint8_t *bytes;
    size_t size;
} Piece;

typedef struct Conversion {
    FileRange range;
    DType from;
    DType to;
    bool (*take)(void *context, Piece piece); /* the bytes last until it returns */
    void *context;
} Conversion;

bool convert_constant(const Pte *pte, const Conversion *conversion, Error *error);
