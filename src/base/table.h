/* A hash table from bytes to a pointer, in an arena. A zeroed Table is empty. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

typedef struct TableEntry {
    const void *key; /* NULL in a free entry */
    size_t key_size;
    uint64_t hash;
    void *value;
} TableEntry;

typedef struct Table {
    TableEntry *entries;
    size_t count;
    size_t capacity;
} Table;

/* NULL if the key is absent. */
void *table_get(const Table *table, const void *key, size_t key_size);
/* Copies the key, and replaces any value that it had. */
bool table_put(Arena *arena, Table *table, const void *key, size_t key_size, void *value);

/* Quick, and no proof against an adversary. A change within any one word always changes it. */
uint64_t hash_bytes(const unsigned char *bytes, size_t size);
