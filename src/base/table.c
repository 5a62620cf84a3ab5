#include "base/table.h"

#include <string.h>

#include "base/error.h"
#include "base/numbers.h"

uint64_t hash_bytes(const unsigned char *bytes, size_t size) {
    uint64_t hash = size;
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, bytes + at, MIN(sizeof word, size - at));
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return hash;
}

/* The entry that holds the key, or the free one where it belongs. */
static TableEntry *probe(const Table *table, const void *key, size_t key_size, uint64_t hash) {
    for (uint64_t i = hash;; i++) {
        TableEntry *entry = &table->entries[i & (table->capacity - 1)];
        if (!entry->key) return entry;
        if (entry->hash == hash && entry->key_size == key_size &&
            memcmp(entry->key, key, key_size) == 0)
            return entry;
    }
}

static bool grow(Arena *arena, Table *table) {
    Table grown = {.count = table->count, .capacity = MAX(2 * table->capacity, (size_t)16)};
    TRY(grown.entries = ARENA_NEW(arena, TableEntry, grown.capacity));
    for (size_t i = 0; i < table->capacity; i++) {
        const TableEntry *entry = &table->entries[i];
        if (entry->key) *probe(&grown, entry->key, entry->key_size, entry->hash) = *entry;
    }
    *table = grown;
    return true;
}

void *table_get(const Table *table, const void *key, size_t key_size) {
    return table->count ? probe(table, key, key_size, hash_bytes(key, key_size))->value : NULL;
}

bool table_put(Arena *arena, Table *table, const void *key, size_t key_size, void *value) {
    if (2 * table->count >= table->capacity) TRY(grow(arena, table));
    uint64_t hash = hash_bytes(key, key_size);
    TableEntry *entry = probe(table, key, key_size, hash);
    if (!entry->key) {
        TRY(entry->key = arena_copy(arena, key, key_size));
        entry->key_size = key_size;
        entry->hash = hash;
        table->count++;
    }
    entry->value = value;
    return true;
}
