/* Tensors as kernels see them: live sizes and strides over some storage. */
#pragma once

#include "base/dtype.h"
#include "gpu/gpu.h"
#include "graph/symbols.h"

/* A GPU buffer that can be replaced by a larger one. */
typedef struct Buffer {
    GpuBuffer *handle;
    bool is_wide; /* of a tensor between runs: its elements have 64 bits, or may when it is made */
    uint64_t size;
} Buffer;

typedef struct Storage {
    DType dtype;
    int64_t count;
    Buffer *buffer; /* NULL for a temporary, until the plan gives it one */
    uint64_t offset;
    /* How halves keep the range of float32, if they must: see narrow.wgsl. */
    bool spills;
    bool escapes;

    /* For the planner. */
    size_t written_by; /* one more than the index of the last task that writes it */
    int64_t first_use;
    int64_t last_use;
    bool is_listed;
    bool is_temporary;
    bool is_in_parts; /* no element is written twice */
    bool is_asserted; /* nothing reads it, but computing it can fail the run */
    bool is_needed;
} Storage;

/* Whole vectors of four words, and never nothing, since WebGPU cannot bind that. */
static inline uint64_t storage_bytes(const Storage *storage) {
    return round_up(dtype_bytes(storage->dtype, MAX(storage->count, 1)), 16) << storage->spills;
}

/* How many neighbours one thread must write together. */
static inline int storage_run(const Storage *storage) {
    return storage->spills || storage->escapes ? 4 : MAX(32 / dtype_bits(storage->dtype), 1);
}

enum { MAX_TENSOR_RANK = MAX_RANK + 1 };

typedef struct Tensor {
    Storage *storage; /* NULL if each element is its own address */
    int rank;
    int64_t sizes[MAX_TENSOR_RANK];
    int64_t strides[MAX_TENSOR_RANK];
    int64_t offset;
    /* A further offset that changes without a new plan, such as the position in a cache. */
    Sym shift;
    int64_t shift_stride;
} Tensor;

static inline DType tensor_dtype(const Tensor *tensor) {
    return tensor->storage ? tensor->storage->dtype : DTYPE_I32;
}

static inline bool tensor_is_wide(const Tensor *tensor) {
    return dtype_bits(tensor_dtype(tensor)) == 64;
}

/* Whether matrix units can take its bits as they are. */
static inline bool tensor_is_halves(const Tensor *tensor) {
    return tensor_dtype(tensor) == DTYPE_F16 && !tensor->storage->escapes;
}

static inline int64_t tensor_count(const Tensor *tensor) {
    return product_of(tensor->sizes, tensor->rank);
}

/* The size of the last axis, or 1. */
static inline int64_t tensor_width(const Tensor *tensor) {
    return tensor->rank > 0 ? tensor->sizes[tensor->rank - 1] : 1;
}

/* `order` lists the axes from the outermost in memory; NULL means row-major. */
Tensor tensor_dense(Storage *storage, const int64_t *sizes, int rank, const int *order);
Tensor tensor_permute(const Tensor *tensor, const int *order);
Tensor tensor_broadcast(const Tensor *tensor, const int64_t *sizes, int rank);
Tensor tensor_slice(const Tensor *tensor, int axis, int64_t start, int64_t length, int64_t step);
/* False if no strides can do it. */
bool tensor_reshape(const Tensor *tensor, const int64_t *sizes, int rank, Tensor *out_view);
/* The same elements in the same order, with as few axes as can be. */
Tensor tensor_collapse(const Tensor *tensor);
/* The axes from the outermost in memory to the innermost. */
void tensor_memory_order(const Tensor *tensor, int *out_order);
/* Whether its elements, in order, are exactly those of its storage. */
bool tensor_is_whole_storage(const Tensor *tensor);
bool tensor_equal(const Tensor *a, const Tensor *b);

/* A tensor as a matrix. Both halves are collapsed, and have at least one axis. */
typedef struct Matrix {
    Tensor rows;
    Tensor cols;
} Matrix;

/* Whether its rows of `width` are made of runs of `count` that lie at multiples of that in memory.
 */
bool tensor_has_vectors(const Tensor *tensor, int64_t width, int count);
/* False if a row of `width` elements would end in the middle of an axis. */
bool tensor_as_matrix(const Tensor *tensor, int64_t width, Matrix *out_matrix);
