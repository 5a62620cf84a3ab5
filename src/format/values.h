/* The values of a method or of a delegate's blob, in one form for every kind of file. */
#pragma once

#include "base/dtype.h"
#include "base/error.h"
#include "base/file_range.h"
#include "base/numbers.h"
#include "format/flat.h"

/* How the integers of a tensor stand for real numbers. Only XNNPACK blobs say. */
typedef struct Quantization {
    DType dtype;
    bool is_4_bit; /* the tensor's sizes then count bytes, each with its first element low */
    int32_t scale; /* a value: a number, a vector along `axis`, or a matrix [rows, groups] */
    int axis;
    int64_t zero_point;
} Quantization;

typedef struct FileTensor {
    DType dtype;
    int rank;
    int64_t sizes[MAX_RANK]; /* upper bounds, if the shape is dynamic */
    int order[MAX_RANK];     /* the axes as stored, outermost first */
    bool is_dynamic;
    bool is_complex; /* then it is given as floats, with a last axis for the two parts */
    bool is_quantized_as_it_runs; /* by XNNPACK; here it stays in floating point */
    const Quantization *quantization;

    bool has_data; /* a constant, or state with an initial value */
    FileRange data;
    const char *missing_key; /* set if the data is in a .ptd that was not given */
    bool is_cut_from_larger; /* the exporter stored a slice's whole storage, and lost its offset */

    bool is_planned; /* it has a place in the exporter's memory plan */
    uint64_t arena;
    uint64_t arena_offset;
} FileTensor;

/* Indices into the values. Decoders check them, and leave -1 for an optional tensor's None. */
typedef struct Indices {
    const int32_t *items;
    uint32_t count;
} Indices;

typedef enum FileValueKind {
    FILE_NONE,
    FILE_INT,
    FILE_BOOL,
    FILE_REAL,
    FILE_STRING,
    FILE_TENSOR,
    FILE_LITERALS,   /* a list that holds its numbers */
    FILE_REFERENCES, /* a list of other values */
} FileValueKind;

typedef struct FileValue {
    FileValueKind kind;
    union {
        int64_t integer;
        double real;
        struct {
            const char *string;
            size_t string_length;
        };
        const FileTensor *tensor;
        Indices references;
        struct {
            const struct FileValue *items;
            uint32_t count;
        } literals;
    };
} FileValue;

typedef struct FileValues {
    FileValue *items;
    uint32_t count;
} FileValues;

/* Makes `count` values, all None. */
bool values_init(FileValues *values, uint32_t count, Arena *arena, Error *error);

/* Each marks the buffer damaged if an index is below `lowest` or is not one of `values`. */
int32_t decode_index(FlatBuffer *buffer, int64_t index, int lowest, const FileValues *values);
bool decode_indices(FlatVector vector, int lowest, const FileValues *values, Arena *arena,
                    Indices *out_indices);

bool decode_string(FlatTable table, Arena *arena, FileValue *out_string);
bool decode_literals(FlatVector vector, FileValueKind kind, Arena *arena, FileValue *out_list);
/* Sets the rank and sizes, in row-major order. */
bool decode_sizes(FlatVector sizes, FileTensor *tensor, Error *error);
/* Gives a tensor the start of `available` as its data. */
bool attach_data(FileTensor *tensor, FileRange available, Error *error);

#define FAIL_DAMAGED(error, ...)                         \
    (error_set(error, PTERON_ERROR_FORMAT, __VA_ARGS__), \
     error_append(error, "; the file is damaged, so download or export it again"), false)
