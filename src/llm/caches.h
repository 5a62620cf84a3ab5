/* What a graph shows of how much history its caches hold. */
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

/* Such nodes can lie between a state and the write to it. */
static inline bool is_rearrangement(const Node *node) {
    return node->primitive == PRIM_RESHAPE || node->primitive == PRIM_PERMUTE;
}
