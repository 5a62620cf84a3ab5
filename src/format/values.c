#include "format/values.h"

#include <inttypes.h>
#include <string.h>

#include "base/limits.h"
#include "base/shape_text.h"
#include "base/text.h"

bool values_init(FileValues *values, uint32_t count, Arena *arena, Error *error) {
    if (count > MAX_VALUES)
        return FAIL(error, UNSUPPORTED, "a method has more than %d values; split it", MAX_VALUES);
    *values = (FileValues){ARENA_NEW(arena, FileValue, count), count};
    return values->items;
}

int32_t decode_index(FlatBuffer *buffer, int64_t index, int lowest, const FileValues *values) {
    if (index >= lowest && index < values->count) return (int32_t)index;
    buffer->damaged = true;
    return 0;
}

bool decode_indices(FlatVector vector, int lowest, const FileValues *values, Arena *arena,
                    Indices *out_indices) {
    int32_t *items = ARENA_NEW(arena, int32_t, vector.count);
    TRY(items);
    for (uint32_t i = 0; i < vector.count; i++)
        items[i] = decode_index(vector.buffer, flat_signed_at(vector, i), lowest, values);
    *out_indices = (Indices){items, vector.count};
    return true;
}

bool decode_string(FlatTable table, Arena *arena, FileValue *out_string) {
    const char *string = flat_string(table, 0, arena);
    TRY(string);
    *out_string = (FileValue){FILE_STRING, .string = string, .string_length = strlen(string)};
    return true;
}

bool decode_literals(FlatVector vector, FileValueKind kind, Arena *arena, FileValue *out_list) {
    FileValue *items = ARENA_NEW(arena, FileValue, vector.count);
    TRY(items);
    for (uint32_t i = 0; i < vector.count; i++)
        items[i] = kind == FILE_REAL ? (FileValue){kind, .real = flat_double_at(vector, i)}
                                     : (FileValue){kind, .integer = flat_signed_at(vector, i)};
    *out_list = (FileValue){FILE_LITERALS, .literals = {items, vector.count}};
    return true;
}

bool decode_sizes(FlatVector sizes, FileTensor *tensor, Error *error) {
    if (sizes.count > MAX_RANK)
        return FAIL(error, UNSUPPORTED,
                    "a tensor has rank %" PRIu32 " and the limit is %d; merge some of its axes",
                    sizes.count, MAX_RANK);
    tensor->rank = (int)sizes.count;
    for (int axis = 0; axis < tensor->rank; axis++) {
        tensor->sizes[axis] = flat_signed_at(sizes, (uint64_t)axis);
        tensor->order[axis] = axis;
        if (tensor->sizes[axis] < 0) return FAIL_DAMAGED(error, "a tensor has a negative size");
    }
    return true;
}

bool attach_data(FileTensor *tensor, FileRange available, Error *error) {
    int64_t count = product_of(tensor->sizes, tensor->rank);
    if (count >= MAX_ELEMENTS)
        return FAIL(error, UNSUPPORTED,
                    "a constant of shape %s has 2^31 elements or more; split it",
                    shape_text(tensor->sizes, tensor->rank).chars);
    if (dtype_bytes(tensor->dtype, count) > available.size)
        return FAIL_DAMAGED(error, "a %s constant of shape %s has only %" PRIu64 " bytes",
                            dtype_name(tensor->dtype),
                            shape_text(tensor->sizes, tensor->rank).chars, available.size);
    tensor->has_data = true;
    tensor->data = available;
    tensor->data.size = dtype_bytes(tensor->dtype, count);
    return true;
}
