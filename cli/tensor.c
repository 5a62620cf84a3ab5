#include "tensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "file.h"
#include "terminal.h"

typedef union Element {
    float f32;
    double f64;
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
} Element;

bool dtype_is_float(pteron_dtype dtype) {
    return dtype == PTERON_FLOAT32 || dtype == PTERON_FLOAT16 || dtype == PTERON_BFLOAT16 ||
           dtype == PTERON_FLOAT64;
}

bool tensor_allocate(pteron_tensor *tensor) {
    size_t size = pteron_dtype_size(tensor->dtype);
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        if (__builtin_mul_overflow(size, tensor->shape[axis], &size)) {
            return FAIL("a tensor of shape %s does not fit in memory",
                        format_shape(tensor->shape, tensor->rank).text);
        }
    }
    tensor->data = allocate(size, 1);
    tensor->size = size;
    return true;
}

size_t tensor_count(const pteron_tensor *tensor) {
    return tensor->size / pteron_dtype_size(tensor->dtype);
}

static Element load(const pteron_tensor *tensor, size_t index) {
    Element value = {.u64 = 0};
    size_t size = pteron_dtype_size(tensor->dtype);
    memcpy(&value, (const char *)tensor->data + index * size, size);
    return value;
}

static double widen_float16(uint16_t bits) {
    double sign = bits & 0x8000 ? -1 : 1;
    int exponent = bits >> 10 & 0x1f;
    int fraction = bits & 0x3ff;
    if (exponent == 0x1f) return fraction ? (double)NAN : sign * (double)INFINITY;
    if (exponent == 0) return sign * ldexp(fraction, -24);
    return sign * ldexp(0x400 + fraction, exponent - 25);
}

double tensor_element(const pteron_tensor *tensor, size_t index) {
    Element value = load(tensor, index);
    switch (tensor->dtype) {
    case PTERON_FLOAT32: return (double)value.f32;
    case PTERON_FLOAT16: return widen_float16(value.u16);
    case PTERON_BFLOAT16: return (double)(Element){.u32 = (uint32_t)value.u16 << 16}.f32;
    case PTERON_FLOAT64: return value.f64;
    case PTERON_INT8: return value.i8;
    case PTERON_INT16: return value.i16;
    case PTERON_INT32: return value.i32;
    case PTERON_INT64: return (double)value.i64;
    case PTERON_UINT8: return value.u8;
    case PTERON_UINT16: return value.u16;
    case PTERON_UINT32: return value.u32;
    case PTERON_UINT64: return (double)value.u64;
    case PTERON_BOOL: return value.u8 != 0;
    }
    return (double)NAN;
}

TensorText format_element(const pteron_tensor *tensor, size_t index, int digits) {
    TensorText out;
    double value = tensor_element(tensor, index);
    if (dtype_is_float(tensor->dtype)) {
        snprintf(out.text, sizeof out.text, "%.*g", digits, isnan(value) ? (double)NAN : value);
    } else if (tensor->dtype == PTERON_BOOL) {
        snprintf(out.text, sizeof out.text, "%s", value != 0 ? "true" : "false");
    } else if (tensor->dtype == PTERON_INT64) {
        snprintf(out.text, sizeof out.text, "%" PRId64, load(tensor, index).i64);
    } else if (tensor->dtype == PTERON_UINT64) {
        snprintf(out.text, sizeof out.text, "%" PRIu64, load(tensor, index).u64);
    } else {
        snprintf(out.text, sizeof out.text, "%.0f", value);
    }
    return out;
}

TensorText format_shape(const int64_t *shape, uint32_t rank) {
    TensorText out = {"["};
    size_t length = 1;
    for (uint32_t axis = 0; axis < rank; axis++) {
        length += (size_t)snprintf(out.text + length, sizeof out.text - length, "%s%" PRId64,
                                   axis ? ", " : "", shape[axis]);
    }
    out.text[length] = ']';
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
