#include "flat_writer.h"

#include <string.h>

#include "base/numbers.h"
#include "require.h"

void put_number(Text *file, size_t at, uint64_t value, int width) {
    memcpy(file->chars + at, &value, (size_t)width);
}

void put_reference(Text *file, size_t from, size_t to) {
    put_number(file, from, to - from, 4);
}

size_t put_zeros(Text *file, size_t size) {
    static const char ZEROS[256];
    size_t start = file->length;
    for (size_t end = start + round_up(size, 4); file->length < end && !file->failed;)
        text_append(file, ZEROS, MIN(end - file->length, sizeof ZEROS));
    REQUIRE(!file->failed);
    return start;
}

size_t put_table(Text *file, size_t from, int count, unsigned absent) {
    size_t vtable_size = 4 + 2 * (size_t)count;
    size_t vtable = put_zeros(file, vtable_size);
    size_t table = put_zeros(file, field_of(0, count));
    put_number(file, vtable, vtable_size, 2);
    put_number(file, vtable + 2, field_of(0, count), 2);
    for (int i = 0; i < count; i++)
        put_number(file, vtable + 4 + 2 * (size_t)i, absent >> i & 1U ? 0 : field_of(0, i), 2);
    put_number(file, table, table - vtable, 4);
    put_reference(file, from, table);
    return table;
}

size_t put_vector(Text *file, size_t from, size_t count, int width) {
    size_t vector = put_zeros(file, 4 + count * (size_t)width);
    put_number(file, vector, count, 4);
    put_reference(file, from, vector);
    return vector + 4;
}

void put_string(Text *file, size_t from, const char *string) {
    size_t length = strlen(string);
    size_t at = put_vector(file, from, length, 1);
    put_zeros(file, 1);
    memcpy(file->chars + at, string, length);
}
