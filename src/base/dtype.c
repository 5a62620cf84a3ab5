#include "base/dtype.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"

static const struct {
    const char *name;
    int bits;
    DTypeKind kind;
    int64_t lowest, highest;
} DTYPES[DTYPE_COUNT] = {
    [DTYPE_F32] = {"float32", 32, KIND_FLOAT, 0, 0},
    [DTYPE_F16] = {"float16", 16, KIND_FLOAT, 0, 0},
    [DTYPE_BF16] = {"bfloat16", 16, KIND_FLOAT, 0, 0},
    [DTYPE_F64] = {"float64", 64, KIND_FLOAT, 0, 0},
    [DTYPE_I8] = {"int8", 8, KIND_INTEGER, INT8_MIN, INT8_MAX},
    [DTYPE_I16] = {"int16", 16, KIND_INTEGER, INT16_MIN, INT16_MAX},
    [DTYPE_I32] = {"int32", 32, KIND_INTEGER, INT32_MIN, INT32_MAX},
    [DTYPE_I64] = {"int64", 64, KIND_INTEGER, INT64_MIN, INT64_MAX},
    [DTYPE_U8] = {"uint8", 8, KIND_INTEGER, 0, UINT8_MAX},
    [DTYPE_U16] = {"uint16", 16, KIND_INTEGER, 0, UINT16_MAX},
    [DTYPE_U32] = {"uint32", 32, KIND_INTEGER, 0, UINT32_MAX},
    [DTYPE_U64] = {"uint64", 64, KIND_INTEGER, 0, INT64_MAX},
    [DTYPE_BOOL] = {"bool", 8, KIND_BOOL, 0, 1},
};

const char *dtype_name(DType dtype) {
    return DTYPES[dtype].name;
}

int dtype_bits(DType dtype) {
    return DTYPES[dtype].bits;
}

DTypeKind dtype_kind(DType dtype) {
    return DTYPES[dtype].kind;
}

uint64_t dtype_bytes(DType dtype, int64_t count) {
    return (uint64_t)(count * dtype_bits(dtype) / 8);
}

/* One element of any type. Like the files and the GPU, hosts are taken to be little-endian. */
typedef union Element {
    double f64;
    float f32;
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
} Element;

static Element element_at(DType dtype, const void *elements, size_t index) {
    const char *bytes = elements;
    Element element = {.u64 = 0};
    switch (dtype_bits(dtype)) {
    case 64: memcpy(&element, bytes + 8 * index, 8); break;
    case 32: memcpy(&element, bytes + 4 * index, 4); break;
    case 16: memcpy(&element, bytes + 2 * index, 2); break;
    default: memcpy(&element, bytes + index, 1); break;
    }
    return element;
}

static float half_to_float(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000U) << 16;
    Element wide = {.u32 = (uint32_t)(half & 0x7fffU) << 13};
    if ((half & 0x7c00U) == 0x7c00U)
        wide.u32 |= 0x7f800000U;
    else
        wide.f32 *= 0x1p112F; /* moves the exponent's bias, and normalizes subnormals */
    wide.u32 |= sign;
    return wide.f32;
}

static uint16_t float_to_half(float value) {
    Element wide = {.f32 = fabsf(value)};
    uint32_t sign = signbit(value) ? 0x8000U : 0;
    if (isnan(value)) return (uint16_t)(sign | 0x7e00U);
    if (wide.f32 >= 65520.0F) return (uint16_t)(sign | 0x7c00U);
    if (wide.f32 < 0x1p-14F) return (uint16_t)(sign | (uint32_t)lrintf(wide.f32 * 0x1p24F));
    uint32_t to_nearest_even = 0xfffU + ((wide.u32 >> 13) & 1U);
    return (uint16_t)(sign | ((wide.u32 - (112U << 23) + to_nearest_even) >> 13));
}

static uint16_t float_to_bfloat(float value) {
    Element wide = {.f32 = value};
    if (isnan(value)) return 0x7fc0U;
    return (uint16_t)((wide.u32 + 0x7fffU + ((wide.u32 >> 16) & 1U)) >> 16);
}

int64_t dtype_read_integer(DType dtype, const void *elements, size_t index) {
    Element element = element_at(dtype, elements, index);
    switch (dtype) {
    case DTYPE_I8: return element.i8;
    case DTYPE_I16: return element.i16;
    case DTYPE_I32: return element.i32;
    case DTYPE_I64: return element.i64;
    case DTYPE_BOOL: return element.u64 != 0;
    default: return (int64_t)MIN(element.u64, (uint64_t)INT64_MAX);
    }
}

double dtype_read_real(DType dtype, const void *elements, size_t index) {
    Element element = element_at(dtype, elements, index);
    switch (dtype) {
    case DTYPE_F64: return element.f64;
    case DTYPE_F32: return element.f32;
    case DTYPE_F16: return half_to_float(element.u16);
    case DTYPE_BF16: return (Element){.u32 = element.u32 << 16}.f32;
    default: return (double)dtype_read_integer(dtype, elements, index);
    }
}

double dtype_bound(DType dtype, const void *elements, size_t count) {
    int64_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t value = dtype == DTYPE_I64 ? element_at(DTYPE_I64, elements, i).i64
                                           : dtype_read_integer(dtype, elements, i);
        largest = MAX(largest, value < 0 ? ~value : value);
    }
    return (double)largest + 1;
}

static Element real_element(DType dtype, double value) {
    switch (dtype) {
    case DTYPE_F64: return (Element){.f64 = value};
    case DTYPE_F16: return (Element){.u16 = float_to_half((float)value)};
    case DTYPE_BF16: return (Element){.u16 = float_to_bfloat((float)value)};
    default: return (Element){.f32 = (float)value};
    }
}

size_t dtype_convert(DType to, void *destination, DType from, const void *source, size_t count) {
    size_t size = (size_t)dtype_bits(to) / 8;
    if (to == from) {
        if (count) memcpy(destination, source, count * size);
        return count;
    }
    for (size_t i = 0; i < count; i++) {
        Element element;
        if (dtype_is_float(to)) {
            element = real_element(to, dtype_read_real(from, source, i));
        } else {
            if (from == DTYPE_U64 && element_at(from, source, i).i64 < 0) return i;
            element.i64 = dtype_read_integer(from, source, i);
            if (element.i64 < DTYPES[to].lowest || element.i64 > DTYPES[to].highest) return i;
        }
        memcpy((char *)destination + i * size, &element, size);
    }
    return count;
}
