#include "base/arena.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum { BLOCK_SIZE = 64 * 1024, FIRST_LIST_CAPACITY = 8 };

struct ArenaBlock {
    ArenaBlock *older;
    size_t used;
    size_t capacity;
    alignas(max_align_t) unsigned char bytes[];
};

static ArenaBlock *add_block(Arena *arena, size_t needed) {
    size_t capacity = MAX(needed, (size_t)BLOCK_SIZE);
    ArenaBlock *block = calloc(1, sizeof *block + capacity);
    if (!block) return NULL;
    block->capacity = capacity;
    arena->block_count++;

    /* A block made for one large request is full at once, so the newest stays in use. */
    bool is_large = needed >= BLOCK_SIZE && arena->newest;
    ArenaBlock **link = is_large ? &arena->newest->older : &arena->newest;
    block->older = *link;
    *link = block;
    return block;
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
    if (size && count > SIZE_MAX / 2 / size) return NULL;
    size_t needed = (size_t)round_up(count * size, alignof(max_align_t));

    ArenaBlock *block = arena->newest;
    if (!block || block->capacity - block->used < needed) block = add_block(arena, needed);
    if (!block) return NULL;
    block->used += needed;
    return block->bytes + block->used - needed;
}

void *arena_copy(Arena *arena, const void *bytes, size_t size) {
    void *copy = arena_alloc(arena, size + 1, 1);
    if (copy && size) memcpy(copy, bytes, size);
    return copy;
}

void arena_free(Arena *arena) {
    for (ArenaBlock *block = arena->newest, *older; block; block = older) {
        older = block->older;
        free(block);
    }
    *arena = (Arena){0};
}

bool list_make_room(Arena *arena, void *items_field, size_t count, size_t *capacity,
                    size_t item_size) {
    if (count < *capacity) return true;
    size_t grown = MAX(2 * count, (size_t)FIRST_LIST_CAPACITY);
    void *moved = arena_alloc(arena, grown, item_size);
    if (!moved) return false;

    void *items;
    memcpy((void *)&items, items_field, sizeof items);
    if (count) memcpy(moved, items, count * item_size);
    memcpy(items_field, (void *)&moved, sizeof moved);
    *capacity = grown;
    return true;
}
