#include "kernels/tensor.h"

#include <stdlib.h>
#include <string.h>

Tensor tensor_dense(Storage *storage, const int64_t *sizes, int rank, const int *order) {
    Tensor tensor = {storage, .rank = rank};
    int64_t stride = 1;
    for (int i = rank; i-- > 0;) {
        int axis = order ? order[i] : i;
        tensor.sizes[axis] = sizes[axis];
        tensor.strides[axis] = stride;
        stride = saturating_mul(stride, sizes[axis]);
    }
    return tensor;
}

Tensor tensor_permute(const Tensor *tensor, const int *order) {
    Tensor view = *tensor;
    for (int i = 0; i < tensor->rank; i++) {
        view.sizes[i] = tensor->sizes[order[i]];
        view.strides[i] = tensor->strides[order[i]];
    }
    return view;
}

Tensor tensor_broadcast(const Tensor *tensor, const int64_t *sizes, int rank) {
    Tensor view = *tensor;
    view.rank = rank;
    for (int axis = 0; axis < rank; axis++) {
        int from = axis - (rank - tensor->rank);
        view.sizes[axis] = sizes[axis];
        view.strides[axis] =
            from >= 0 && tensor->sizes[from] == sizes[axis] ? tensor->strides[from] : 0;
    }
    return view;
}

Tensor tensor_slice(const Tensor *tensor, int axis, int64_t start, int64_t length, int64_t step) {
    Tensor view = *tensor;
    view.sizes[axis] = length;
    if (tensor_count(&view) == 0) return view;
    view.offset += start * tensor->strides[axis];
    if (length > 1) view.strides[axis] *= step;
    return view;
}

static void append_axis(Tensor *tensor, int64_t size, int64_t stride) {
    tensor->sizes[tensor->rank] = size;
    tensor->strides[tensor->rank++] = stride;
}

Tensor tensor_collapse(const Tensor *tensor) {
    Tensor view = *tensor;
    view.rank = 0;
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t size = tensor->sizes[axis];
        int64_t stride = tensor->strides[axis];
        if (size == 1) continue;
        if (view.rank && view.strides[view.rank - 1] == saturating_mul(size, stride))
            size = saturating_mul(size, view.sizes[--view.rank]);
        append_axis(&view, size, stride);
    }
    return view;
}

bool tensor_reshape(const Tensor *tensor, const int64_t *sizes, int rank, Tensor *out_view) {
    if (tensor_count(tensor) == 0) {
        *out_view = tensor_dense(tensor->storage, sizes, rank, NULL);
        return true;
    }
    /* Each new axis must be cut from a single run of evenly spaced elements. */
    Tensor runs = tensor_collapse(tensor);
    Tensor view = *tensor;
    view.rank = rank;
    int64_t left = 1;
    int64_t stride = 1;
    for (int axis = rank; axis-- > 0;) {
        if (left == 1 && sizes[axis] > 1 && runs.rank) {
            left = runs.sizes[--runs.rank];
            stride = runs.strides[runs.rank];
        }
        if (left % sizes[axis]) return false;
        view.sizes[axis] = sizes[axis];
        view.strides[axis] = stride;
        left /= sizes[axis];
        stride *= sizes[axis];
    }
    *out_view = view;
    return true;
}

/* Axes that do not move through memory count as outermost. */
static int64_t spacing(const Tensor *tensor, int axis) {
    return tensor->sizes[axis] > 1 && tensor->strides[axis] ? llabs(tensor->strides[axis])
                                                            : INT64_MAX;
}

void tensor_memory_order(const Tensor *tensor, int *out_order) {
    for (int axis = 0; axis < tensor->rank; axis++) {
        int at = axis;
        for (; at > 0 && spacing(tensor, out_order[at - 1]) < spacing(tensor, axis); at--)
            out_order[at] = out_order[at - 1];
        out_order[at] = axis;
    }
}

bool tensor_is_whole_storage(const Tensor *tensor) {
    Tensor run = tensor_collapse(tensor);
    return tensor->storage && tensor_count(tensor) == tensor->storage->count &&
           tensor->offset == 0 && tensor->shift_stride == 0 &&
           (run.rank == 0 || (run.rank == 1 && run.strides[0] == 1));
}

bool tensor_equal(const Tensor *a, const Tensor *b) {
    Tensor x = tensor_collapse(a);
    Tensor y = tensor_collapse(b);
    size_t size = (size_t)x.rank * sizeof(int64_t);
    return x.storage == y.storage && x.offset == y.offset && x.shift == y.shift &&
           x.shift_stride == y.shift_stride && x.rank == y.rank &&
           memcmp(x.sizes, y.sizes, size) == 0 && memcmp(x.strides, y.strides, size) == 0;
}

bool tensor_as_matrix(const Tensor *tensor, int64_t width, Matrix *out_matrix) {
    Tensor all = tensor_collapse(tensor);
    Matrix matrix = {all, all};
    matrix.rows.rank = matrix.cols.rank = 0;

    if (tensor_count(tensor) == 0) { /* nothing is read, but a clamped address must be harmless */
        matrix.rows = matrix.cols = (Tensor){.storage = tensor->storage};
        all.rank = 0;
    }
    int64_t inner = tensor_count(&all);
    for (int axis = 0; axis < all.rank; axis++) {
        int64_t size = all.sizes[axis];
        int64_t stride = all.strides[axis];
        inner /= size;
        int64_t in_cols = inner >= width ? 1 : MIN(size, width / inner);
        if (size % in_cols) return false;
        if (size > in_cols) append_axis(&matrix.rows, size / in_cols, stride * in_cols);
        if (in_cols > 1) append_axis(&matrix.cols, in_cols, stride);
    }
    if (all.rank && tensor_count(&matrix.cols) != width) return false;
    if (matrix.rows.rank == 0) append_axis(&matrix.rows, 1, 0);
    if (matrix.cols.rank == 0) append_axis(&matrix.cols, 1, 0);
    *out_matrix = matrix;
    return true;
}

static bool strides_are_aligned(const Tensor *axes, int rank, int count) {
    for (int axis = 0; axis < rank; axis++)
        ONLY_IF(axes->strides[axis] % count == 0);
    return true;
}

bool tensor_has_vectors(const Tensor *tensor, int64_t width, int count) {
    Matrix matrix;
    ONLY_IF(tensor->storage && tensor_as_matrix(tensor, width, &matrix));
    const Tensor *cols = &matrix.cols;
    return cols->strides[cols->rank - 1] == 1 && tensor_width(cols) % count == 0 &&
           cols->offset % count == 0 && cols->shift_stride % count == 0 &&
           strides_are_aligned(cols, cols->rank - 1, count) &&
           strides_are_aligned(&matrix.rows, matrix.rows.rank, count);
}
