/* Reads a constant as the GPU is to hold it, a bounded piece at a time. */
#pragma once

#include "base/host_buffer.h"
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
    int64_t done; /* elements */
} Conversion;

bool conversion_is_done(const Conversion *conversion);
/* The piece's bytes lie in `scratch`. Resumable. */
bool convert_next_piece(const Pte *pte, Conversion *conversion, HostBuffer *scratch,
                        Piece *out_piece, Error *error);
