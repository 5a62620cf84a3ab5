#include "tensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "base/shape_text.h"
#include "file.h"
#include "terminal.h"

bool tensor_allocate(pteron_tensor *tensor) {
    size_t size = pteron_dtype_size(tensor->dtype);
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        if (__builtin_mul_overflow(size, tensor->shape[axis], &size)) {
            return FAIL("a tensor of shape %s does not fit in memory",
                        shape_text(tensor->shape, (int)tensor->rank).chars);
        }
    }
    tensor->data = allocate(size, 1);
    tensor->size = size;
    return true;
}

size_t tensor_count(const pteron_tensor *tensor) {
    return tensor->size / pteron_dtype_size(tensor->dtype);
}

/* dtype_read_integer would clamp it to the range of int64. */
static uint64_t read_uint64(const pteron_tensor *tensor, size_t index) {
    uint64_t value;
    memcpy(&value, (const char *)tensor->data + index * sizeof value, sizeof value);
    return value;
}

double tensor_element(const pteron_tensor *tensor, size_t index) {
    if (tensor->dtype == PTERON_UINT64) return (double)read_uint64(tensor, index);
    return dtype_read_real((DType)tensor->dtype, tensor->data, index);
}

ElementText format_element(const pteron_tensor *tensor, size_t index, int digits) {
    ElementText out;
    double value = tensor_element(tensor, index);
    if (dtype_is_float((DType)tensor->dtype)) {
        snprintf(out.text, sizeof out.text, "%.*g", digits, isnan(value) ? (double)NAN : value);
    } else if (tensor->dtype == PTERON_BOOL) {
        snprintf(out.text, sizeof out.text, "%s", value != 0 ? "true" : "false");
    } else if (tensor->dtype == PTERON_INT64) {
        snprintf(out.text, sizeof out.text, "%" PRId64,
                 dtype_read_integer(DTYPE_I64, tensor->data, index));
    } else if (tensor->dtype == PTERON_UINT64) {
        snprintf(out.text, sizeof out.text, "%" PRIu64, read_uint64(tensor, index));
    } else {
        snprintf(out.text, sizeof out.text, "%.0f", value);
    }
    return out;
}

static bool write_npy(const pteron_tensor *tensor, const char *path) {
    char header[PTERON_NPY_HEADER_CAPACITY];
    size_t header_size = 0;
    pteron_error error;
    if (pteron_npy_header(tensor, header, &header_size, &error) != PTERON_OK) {
        return FAIL("cannot write %s: %s", path, error.message);
    }
    return file_write(path, header, header_size, tensor->data, tensor->size);
}

bool tensor_save(const pteron_tensor *tensor, const char *path) {
    if (tensor->dtype != PTERON_BFLOAT16) return write_npy(tensor, path);

    pteron_tensor wide = *tensor;
    wide.dtype = PTERON_FLOAT32;
    if (!tensor_allocate(&wide)) return false;
    float *values = wide.data;
    for (size_t i = 0; i < tensor_count(tensor); i++) {
        values[i] = (float)tensor_element(tensor, i);
    }
    bool ok = write_npy(&wide, path);
    free(wide.data);
    return ok;
}
