/* Memory that is freed all at once, and lists that grow in it. A zeroed Arena is ready for use. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct ArenaBlock ArenaBlock;

typedef struct Arena {
    ArenaBlock *newest;
    size_t block_count;
    uint64_t taken; /* bytes */
    uint64_t limit; /* on `taken`, or 0 */
    bool is_spent;  /* the limit has refused a request */
} Arena;

/* Zeroed memory, or NULL if there is none. */
void *arena_alloc(Arena *arena, size_t count, size_t size);
/* The copy is followed by a zero byte, so that it can serve as a string. */
void *arena_copy(Arena *arena, const void *bytes, size_t size);
char *arena_string(Arena *arena, const char *string);
void arena_free(Arena *arena);
/* Frees the memory, which still counts against the limit. */
void arena_recycle(Arena *arena);

#define ARENA_NEW(arena, Type, count) ((Type *)arena_alloc(arena, count, sizeof(Type)))

#define LIST(Type)       \
    struct {             \
        Type *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* False if memory ran out. Pushing can move the items. */
#define LIST_PUSH(arena, list, ...)                                                  \
    (list_make_room(arena, (void *)&(list)->items, (list)->count, &(list)->capacity, \
                    sizeof *(list)->items) &&                                        \
     ((list)->items[(list)->count] = (__VA_ARGS__), (list)->count++, true))

bool list_make_room(Arena *arena, void *items_field, size_t count, size_t *capacity,
                    size_t item_size);
