/* Reads the fields of a lineage or a reference file in order. A read that fails gives zero or
 * nothing and marks the cursor damaged, so that a decoder checks once, at its end. */
#pragma once

#include "format/source.h"

typedef struct Cursor {
    const Source *source;
    Arena *arena;
    Error *error;
    uint64_t at;
    bool damaged;
} Cursor;

/* Starts after the first line, which must be "pteron KIND 1". */
bool cursor_begin(Cursor *cursor, const Source *source, const char *kind, Arena *arena,
                  Error *error);

void cursor_read(Cursor *cursor, void *into, size_t size);
void cursor_skip(Cursor *cursor, uint64_t size);
uint64_t cursor_unsigned(Cursor *cursor, int width);
uint32_t cursor_number(Cursor *cursor);
uint32_t cursor_index(Cursor *cursor, uint64_t limit);
/* Never NULL. */
const char *cursor_string(Cursor *cursor);
/* Reads the length of a list, and makes zeroed room for it. On failure, the length is 0. */
void *cursor_list(Cursor *cursor, size_t item_size, uint32_t *out_count);

#define CURSOR_LIST(cursor, list) \
    ((list)->items = cursor_list(cursor, sizeof *(list)->items, &(list)->count))
