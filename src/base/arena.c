#include "base/arena.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

/* To AddressSanitizer a block is one allocation, unless it is told of the gaps within. */
#ifdef PTERON_SANITIZE
#include <sanitizer/asan_interface.h>
enum { GAP = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(start, size) (void)0
#define ASAN_UNPOISON_MEMORY_REGION(start, size) (void)0
enum { GAP = 0 };
#endif

enum { BLOCK_SIZE = 64 * 1024, FIRST_LIST_CAPACITY = 8 };

struct ArenaBlock {
    ArenaBlock *older;
    size_t used;
    size_t capacity;
    alignas(max_align_t) unsigned char bytes[];
};

static ArenaBlock *add_block(Arena *arena, size_t needed) {
    size_t capacity = MAX(needed, (size_t)BLOCK_SIZE);
    arena->is_spent |= arena->limit && arena->taken + capacity > arena->limit;
    ArenaBlock *block = arena->is_spent ? NULL : calloc(1, sizeof *block + capacity);
    if (!block) return NULL;
    ASAN_POISON_MEMORY_REGION(block->bytes, capacity);
    block->capacity = capacity;
    arena->taken += capacity;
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
    size_t needed = (size_t)round_up(count * size + GAP, alignof(max_align_t));

    ArenaBlock *block = arena->newest;
    if (!block || block->capacity - block->used < needed) block = add_block(arena, needed);
    if (!block) return NULL;
    void *start = block->bytes + block->used;
    block->used += needed;
    ASAN_UNPOISON_MEMORY_REGION(start, count * size);
    return start;
}

void *arena_copy(Arena *arena, const void *bytes, size_t size) {
    void *copy = arena_alloc(arena, size + 1, 1);
    if (copy && size) memcpy(copy, bytes, size);
    return copy;
}

char *arena_string(Arena *arena, const char *string) {
    return arena_copy(arena, string, strlen(string));
}

void arena_free(Arena *arena) {
    for (ArenaBlock *block = arena->newest, *older; block; block = older) {
        older = block->older;
        free(block);
    }
    *arena = (Arena){0};
}

void arena_recycle(Arena *arena) {
    Arena emptied = {.taken = arena->taken, .limit = arena->limit};
    arena_free(arena);
    *arena = emptied;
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
