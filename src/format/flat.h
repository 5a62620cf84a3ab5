/* A FlatBuffers reader for untrusted bytes. A read that is out of bounds gives zero or nothing and
 * marks the buffer damaged, so that a decoder checks once, at its end. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

typedef struct FlatBuffer {
    const uint8_t *bytes;
    uint64_t size;
    uint64_t budget; /* tables can share children, so small files could otherwise decode forever */
    bool damaged;
} FlatBuffer;

typedef struct FlatTable {
    FlatBuffer *buffer;
    uint64_t at; /* 0 if the table is absent; all its fields then are too */
} FlatTable;

typedef struct FlatVector {
    FlatBuffer *buffer;
    uint64_t at;
    uint32_t count;
    int width;
} FlatVector;

enum { FLAT_REFERENCE = 4 };    /* the width of a vector's tables */
enum { UNION_TAG, UNION_BODY }; /* the fields of a table that starts with a union */

uint64_t read_little_endian(const uint8_t *bytes, int width);

FlatTable flat_root(FlatBuffer *buffer, const uint8_t *bytes, uint64_t size);

/* Fields go by their position in the schema, where a union takes two: its tag, then its table. */
uint64_t flat_unsigned(FlatTable table, int field, int width);
int64_t flat_signed(FlatTable table, int field, int width);
double flat_double(FlatTable table, int field);
FlatTable flat_table(FlatTable table, int field);
FlatVector flat_vector(FlatTable table, int field, int width);
/* For a vector of which one element is wanted, so that it takes nothing from the budget. */
FlatVector flat_directory(FlatTable table, int field, int width);
/* A copy; "" if the field is absent, and NULL if memory ran out. */
const char *flat_string(FlatTable table, int field, Arena *arena);

uint64_t flat_unsigned_at(FlatVector vector, uint64_t index);
int64_t flat_signed_at(FlatVector vector, uint64_t index);
double flat_double_at(FlatVector vector, uint64_t index);
FlatTable flat_table_at(FlatVector vector, uint64_t index);
