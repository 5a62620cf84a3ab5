/* Writes a FlatBuffer from its root down. Each function is given the place of the reference that is
 * to point at what it adds, and returns the place of that. The root's reference is at 0. */
#pragma once

#include "base/text.h"

void put_number(Text *file, size_t at, uint64_t value, int width);
void put_reference(Text *file, size_t from, size_t to);
size_t put_zeros(Text *file, size_t size);

/* Fields below `count` are present, unless they have a bit in `absent`. Each is 8 zero bytes. */
size_t put_table(Text *file, size_t from, int count, unsigned absent);
/* Returns the place of the first element. */
size_t put_vector(Text *file, size_t from, size_t count, int width);
void put_string(Text *file, size_t from, const char *string);

static inline size_t field_of(size_t table, int field) {
    return table + 4 + 8 * (size_t)field;
}

static inline void put_field(Text *file, size_t table, int field, uint64_t value) {
    put_number(file, field_of(table, field), value, 8);
}
