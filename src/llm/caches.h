/* What a graph shows of how its states hold the history. */
#pragma once

#include "llm/entry.h"

#define UNLIMITED INT32_MAX

typedef struct CacheLimits {
    int64_t context;     /* the shortest cache that has a slot for each position */
    int64_t ring_length; /* the shortest whose slots are used again */
    /* Once a ring is full, a longer chunk would overwrite keys that its first token needs. */
    int64_t ring_chunk;
} CacheLimits;

/* Lowers the limits to those of this method. */
bool find_cache_limits(const Entry *entry, CacheLimits *limits, Arena *scratch);

/* For each state, whether a run at an earlier position could tell that later ones have run. Only
 * a cache that is never read past the position is proven not to. NULL if memory ran out. */
const bool *find_states_that_remember(const Entry *entry, Arena *scratch);
