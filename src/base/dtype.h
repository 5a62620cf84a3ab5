/* Element types, and conversion between them on the host. */
#pragma once

#include "pteron.h"

typedef enum DType {
    DTYPE_F32 = PTERON_FLOAT32,
    DTYPE_F16 = PTERON_FLOAT16,
    DTYPE_BF16 = PTERON_BFLOAT16,
    DTYPE_F64 = PTERON_FLOAT64,
    DTYPE_I8 = PTERON_INT8,
    DTYPE_I16 = PTERON_INT16,
    DTYPE_I32 = PTERON_INT32,
    DTYPE_I64 = PTERON_INT64,
    DTYPE_U8 = PTERON_UINT8,
    DTYPE_U16 = PTERON_UINT16,
    DTYPE_U32 = PTERON_UINT32,
    DTYPE_U64 = PTERON_UINT64,
    DTYPE_BOOL = PTERON_BOOL,
    DTYPE_COUNT,
} DType;

typedef enum DTypeKind { KIND_BOOL, KIND_INTEGER, KIND_FLOAT } DTypeKind;

const char *dtype_name(DType dtype);
int dtype_bits(DType dtype);
DTypeKind dtype_kind(DType dtype);
/* `count` must be at most MAX_ELEMENTS. */
uint64_t dtype_bytes(DType dtype, int64_t count);

static inline bool dtype_is_float(DType dtype) {
    return dtype_kind(dtype) == KIND_FLOAT;
}

/* What the GPU computes in, and holds an activation as, unless that needs 64 bits. Whole words mean
 * that no two threads ever write to the same one. */
static inline DType dtype_computed(DType dtype) {
    return dtype_is_float(dtype) ? DTYPE_F32 : DTYPE_I32;
}

/* Whether it has values that those two cannot hold. */
static inline bool dtype_is_wide(DType dtype) {
    return dtype_bits(dtype) == 64 || dtype == DTYPE_U32;
}

static inline DType dtype_widened(DType dtype, bool is_wide) {
    if (!is_wide) return dtype;
    return dtype_is_float(dtype) ? DTYPE_F64 : DTYPE_I64;
}

/* What the GPU holds a constant as: narrow types stay narrow. */
static inline DType dtype_stored(DType dtype) {
    return dtype_bits(dtype) < 32 ? dtype : dtype_computed(dtype);
}

/* Element `index` of an array, at any alignment. */
double dtype_read_real(DType dtype, const void *elements, size_t index);
int64_t dtype_read_integer(DType dtype, const void *elements, size_t index);

/* The least M for which -M <= x < M holds of these integers. */
double dtype_bound(DType dtype, const void *elements, size_t count);

/* Converts floats to floats, or integers and bools to either. Returns how many elements were done,
 * which is less than `count` if the next does not fit. */
size_t dtype_convert(DType to, void *destination, DType from, const void *source, size_t count);
