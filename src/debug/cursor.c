#include "debug/cursor.h"

#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "format/flat.h"

enum { MAX_FIRST_LINE = 32, NUMBER_BYTES = 4 };

bool cursor_begin(Cursor *cursor, const Source *source, const char *kind, Arena *arena,
                  Error *error) {
    char wanted[MAX_FIRST_LINE];
    char found[MAX_FIRST_LINE] = {0};
    size_t length = (size_t)snprintf(wanted, sizeof wanted, "pteron %s 1\n", kind);
    *cursor = (Cursor){source, arena, error, .at = length};
    TRY(source_read(source, 0, (size_t)MIN(length, source->size), found, error));
    if (source->size && source->size < length && memcmp(found, wanted, (size_t)source->size) == 0)
        return source_fail_damaged(source, error);
    if (memcmp(found, wanted, length - strlen("1\n")) != 0) {
        (void)snprintf(wanted, sizeof wanted, "a %s file", kind);
        return source_fail_wrong_kind(source, wanted, "write it again with pteron.lineage", error);
    }
    return memcmp(found, wanted, length) == 0 ||
           FAIL(error, UNSUPPORTED,
                "%s is a %s file of another version; write it again with this Pteron", source->name,
                kind);
}

void cursor_skip(Cursor *cursor, uint64_t size) {
    cursor->damaged |= !range_fits(cursor->at, size, cursor->source->size);
    if (!cursor->damaged) cursor->at += size;
}

void cursor_read(Cursor *cursor, void *into, size_t size) {
    uint64_t start = cursor->at;
    cursor_skip(cursor, size);
    if (!cursor->damaged)
        cursor->damaged = !source_read(cursor->source, start, size, into, cursor->error);
    if (cursor->damaged) memset(into, 0, size);
}

uint64_t cursor_unsigned(Cursor *cursor, int width) {
    uint8_t bytes[sizeof(uint64_t)];
    cursor_read(cursor, bytes, (size_t)width);
    return read_little_endian(bytes, width);
}

uint32_t cursor_number(Cursor *cursor) {
    return (uint32_t)cursor_unsigned(cursor, NUMBER_BYTES);
}

uint32_t cursor_index(Cursor *cursor, uint64_t limit) {
    uint32_t index = cursor_number(cursor);
    cursor->damaged |= index >= limit;
    return cursor->damaged ? 0 : index;
}

static void *allocate(Cursor *cursor, size_t count, size_t size) {
    void *items = arena_alloc(cursor->arena, count, size);
    if (!items) error_set_out_of_memory(cursor->error);
    cursor->damaged |= !items;
    return items;
}

const char *cursor_string(Cursor *cursor) {
    uint32_t length = cursor_index(cursor, MIN(cursor->source->size, UINT32_MAX));
    char *chars = allocate(cursor, (size_t)length + 1, 1);
    if (!chars) return "";
    cursor_read(cursor, chars, length);
    return chars;
}

void *cursor_list(Cursor *cursor, size_t item_size, uint32_t *out_count) {
    /* Each item takes at least a number, which bounds what a file can make us allocate. */
    uint32_t count = cursor_index(cursor, (cursor->source->size - cursor->at) / NUMBER_BYTES);
    void *items = allocate(cursor, count, item_size);
    *out_count = items ? count : 0;
    return items;
}
