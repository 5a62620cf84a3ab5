#include "format/npy.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "base/file_kind.h"
#include "base/numbers.h"
#include "format/flat.h"

#define MAGIC "\x93NUMPY"
enum { MAGIC_SIZE = 6, LENGTH_AT = 8, ALIGNMENT = 64, MAX_DICTIONARY = 4096 };

static const char *const TYPE_CODES[DTYPE_BOOL + 1] = {
    [DTYPE_F32] = "f4", [DTYPE_F16] = "f2", [DTYPE_F64] = "f8", [DTYPE_I8] = "i1",
    [DTYPE_I16] = "i2", [DTYPE_I32] = "i4", [DTYPE_I64] = "i8", [DTYPE_U8] = "u1",
    [DTYPE_U16] = "u2", [DTYPE_U32] = "u4", [DTYPE_U64] = "u8", [DTYPE_BOOL] = "b1",
};

static bool fail_header(Error *error) {
    return FAIL(error, FORMAT, "the .npy header is damaged; save the array again with numpy.save");
}

static bool fail_truncated(uint64_t needed, size_t size, Error *error) {
    return FAIL(error, FORMAT,
                "the .npy file is truncated, like an incomplete download: it has %zu bytes and "
                "needs at least %" PRIu64 "; download or save it again",
                size, needed);
}

/* The text of a key's value in the header's Python dictionary, or "". */
static const char *value_of(const char *dictionary, const char *key) {
    const char *at = strstr(dictionary, key);
    if (!at) return "";
    at += strlen(key);
    return at + strspn(at, "'\": ");
}

static bool parse_dtype(const char *text, pteron_tensor *tensor, Error *error) {
    for (size_t dtype = 0; *text && dtype < COUNT_OF(TYPE_CODES); dtype++) {
        const char *code = TYPE_CODES[dtype];
        tensor->dtype = (pteron_dtype)dtype;
        if (code && strncmp(text + 1, code, 2) == 0 && (text[3] == '\'' || text[3] == '"'))
            return true;
    }
    return FAIL(error, FORMAT,
                "the array does not hold floats, integers or bools; convert it with astype()");
}

static bool parse_shape(const char *text, pteron_tensor *tensor, Error *error) {
    if (*text++ != '(') return fail_header(error);
    for (text += strspn(text, " "); *text != ')'; text += strspn(text, "L, ")) {
        char *end;
        long long size = strtoll(text, &end, 10);
        if (end == text || size < 0) return fail_header(error);
        if (tensor->rank == MAX_RANK)
            return FAIL(error, FORMAT, "the array has more than %d axes; merge some", MAX_RANK);
        tensor->shape[tensor->rank++] = size;
        text = end;
    }
    return true;
}

static void swap_byte_order(uint8_t *bytes, size_t size, size_t width) {
    for (uint8_t *element = bytes; element < bytes + size; element += width)
        for (size_t i = 0; i < width / 2; i++) {
            uint8_t byte = element[i];
            element[i] = element[width - 1 - i];
            element[width - 1 - i] = byte;
        }
}

static bool undo_fortran_order(pteron_tensor *tensor, size_t width) {
    if (tensor->size == 0) return true;
    uint8_t *columns = malloc(tensor->size);
    TRY(columns);
    memcpy(columns, tensor->data, tensor->size);
    for (size_t from = 0; from < tensor->size / width; from++) {
        size_t to = 0;
        for (size_t axis = 0, rest = from; axis < tensor->rank; axis++) {
            size_t size = (size_t)tensor->shape[axis];
            to = to * size + rest % size;
            rest /= size;
        }
        memcpy((uint8_t *)tensor->data + to * width, columns + from * width, width);
    }
    free(columns);
    return true;
}

bool npy_parse(uint8_t *bytes, size_t size, pteron_tensor *out_tensor, Error *error) {
    *out_tensor = (pteron_tensor){0};
    if (size == 0 || memcmp(bytes, MAGIC, MIN(size, MAGIC_SIZE)) != 0) {
        error_set_wrong_kind(error, "it", bytes, size, "a .npy file",
                             "save the array with numpy.save");
        return false;
    }
    if (size < LENGTH_AT + 4) return fail_truncated(LENGTH_AT + 4, size, error);
    int length_width = bytes[MAGIC_SIZE] == 1 ? 2 : 4;
    size_t start = LENGTH_AT + (size_t)length_width;
    size_t length = (size_t)read_little_endian(bytes + LENGTH_AT, length_width);
    if (length >= MAX_DICTIONARY) return fail_header(error);
    if (!range_fits(start, length, size)) return fail_truncated(start + length, size, error);
    char dictionary[MAX_DICTIONARY] = {0};
    memcpy(dictionary, bytes + start, length);

    const char *type = value_of(dictionary, "descr");
    TRY(parse_dtype(type, out_tensor, error));
    TRY(parse_shape(value_of(dictionary, "shape"), out_tensor, error));
    size_t width = (size_t)dtype_bits((DType)out_tensor->dtype) / 8;
    int64_t needed = saturating_mul(count_of(out_tensor), (int64_t)width);
    if (!range_fits(start + length, (uint64_t)needed, size))
        return fail_truncated(start + length + (uint64_t)needed, size, error);
    out_tensor->data = bytes + start + length;
    out_tensor->size = (size_t)needed;

    if (*type == '>') swap_byte_order(out_tensor->data, out_tensor->size, width);
    return *value_of(dictionary, "fortran_order") != 'T' || undo_fortran_order(out_tensor, width);
}

bool npy_write_header(const pteron_tensor *tensor, char header[PTERON_NPY_HEADER_CAPACITY],
                      size_t *out_size, Error *error) {
    if ((size_t)tensor->dtype >= COUNT_OF(TYPE_CODES) || !TYPE_CODES[tensor->dtype])
        return FAIL(error, ARGUMENT, "a .npy file cannot hold this dtype; convert it to float32");
    if (tensor->rank > MAX_RANK)
        return FAIL(error, ARGUMENT, "the tensor has more than %d axes; merge some", MAX_RANK);

    /* Eight sizes of twenty characters still leave room for the padding. */
    size_t start = LENGTH_AT + 2;
    size_t size = start;
    size += (size_t)snprintf(header + size, PTERON_NPY_HEADER_CAPACITY - size,
                             "{'descr': '<%s', 'fortran_order': False, 'shape': (",
                             TYPE_CODES[tensor->dtype]);
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        size += (size_t)snprintf(header + size, PTERON_NPY_HEADER_CAPACITY - size, "%" PRId64 ",",
                                 tensor->shape[axis]);
    header[size++] = ')';
    header[size++] = '}';

    *out_size = (size_t)round_up(size + 1, ALIGNMENT);
    memset(header + size, ' ', *out_size - size);
    header[*out_size - 1] = '\n';
    memcpy(header, MAGIC "\1", LENGTH_AT); /* version 1.0 */
    header[LENGTH_AT] = (char)(*out_size - start);
    header[LENGTH_AT + 1] = 0;
    return true;
}
