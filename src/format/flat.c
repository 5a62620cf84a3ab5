#include "format/flat.h"

#include <string.h>

#include "base/numbers.h"

enum { BUDGET_PER_BYTE = 8 };

uint64_t read_little_endian(const uint8_t *bytes, int width) {
    uint64_t value = 0;
    for (int i = 0; i < width; i++)
        value |= (uint64_t)bytes[i] << (8 * i);
    return value;
}

static bool holds(FlatBuffer *buffer, bool condition) {
    buffer->damaged |= !condition;
    return condition;
}

static uint64_t load(FlatBuffer *buffer, uint64_t at, int width) {
    if (!holds(buffer, range_fits(at, (uint64_t)width, buffer->size))) return 0;
    return read_little_endian(buffer->bytes + at, width);
}

static int64_t extend_sign(uint64_t value, int width) {
    uint64_t sign = UINT64_C(1) << (8 * width - 1);
    return (int64_t)((value ^ sign) - sign);
}

static double bits_to_double(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint64_t follow(FlatBuffer *buffer, uint64_t at) {
    return at + load(buffer, at, FLAT_REFERENCE);
}

/* Where a field's value lies, or 0. */
static uint64_t locate(FlatTable table, int field) {
    if (!table.at) return 0;
    uint64_t vtable = table.at - (uint64_t)extend_sign(load(table.buffer, table.at, 4), 4);
    uint64_t slot = 4 + 2 * (uint64_t)field;
    if (slot + 2 > load(table.buffer, vtable, 2)) return 0;
    uint64_t offset = load(table.buffer, vtable + slot, 2);
    return offset ? table.at + offset : 0;
}

FlatTable flat_root(FlatBuffer *buffer, const uint8_t *bytes, uint64_t size) {
    *buffer = (FlatBuffer){.bytes = bytes, .size = size, .budget = BUDGET_PER_BYTE * size};
    return (FlatTable){buffer, follow(buffer, 0)};
}

uint64_t flat_unsigned(FlatTable table, int field, int width) {
    uint64_t at = locate(table, field);
    return at ? load(table.buffer, at, width) : 0;
}

int64_t flat_signed(FlatTable table, int field, int width) {
    return extend_sign(flat_unsigned(table, field, width), width);
}

double flat_double(FlatTable table, int field) {
    return bits_to_double(flat_unsigned(table, field, 8));
}

FlatTable flat_table(FlatTable table, int field) {
    uint64_t at = locate(table, field);
    return (FlatTable){table.buffer, at ? follow(table.buffer, at) : 0};
}

FlatVector flat_directory(FlatTable table, int field, int width) {
    FlatBuffer *buffer = table.buffer;
    FlatVector vector = {.buffer = buffer, .width = width};
    uint64_t at = flat_table(table, field).at;
    uint64_t count = at ? load(buffer, at, 4) : 0;
    if (count && holds(buffer, range_fits(at + 4, count * (uint64_t)width, buffer->size))) {
        vector.at = at + 4;
        vector.count = (uint32_t)count;
    }
    return vector;
}

FlatVector flat_vector(FlatTable table, int field, int width) {
    FlatBuffer *buffer = table.buffer;
    FlatVector vector = flat_directory(table, field, width);
    if (!holds(buffer, vector.count <= buffer->budget))
        return (FlatVector){.buffer = buffer, .width = width};
    buffer->budget -= vector.count;
    return vector;
}

const char *flat_string(FlatTable table, int field, Arena *arena) {
    FlatVector chars = flat_vector(table, field, 1);
    return arena_copy(arena, table.buffer->bytes + chars.at, chars.count);
}

uint64_t flat_unsigned_at(FlatVector vector, uint64_t index) {
    if (!holds(vector.buffer, index < vector.count)) return 0;
    return load(vector.buffer, vector.at + index * (uint64_t)vector.width, vector.width);
}

int64_t flat_signed_at(FlatVector vector, uint64_t index) {
    return extend_sign(flat_unsigned_at(vector, index), vector.width);
}

double flat_double_at(FlatVector vector, uint64_t index) {
    return bits_to_double(flat_unsigned_at(vector, index));
}

FlatTable flat_table_at(FlatVector vector, uint64_t index) {
    if (!holds(vector.buffer, index < vector.count)) return (FlatTable){vector.buffer, 0};
    return (FlatTable){vector.buffer, follow(vector.buffer, vector.at + index * FLAT_REFERENCE)};
}
