/* How attention for many queries is cut among workgroups and threads. */
#pragma once

#include "kernels/tiles.h"

/* The constants of attention_tiles.wgsl. For attention_units.wgsl, the first four only give its
 * extent. */
typedef struct AttentionTile {
    int threads_x;
    int threads_y;
    int blocks; /* of four queries, of each thread */
    int keys;   /* of each thread */
    int step;
    int value_step;
    Arithmetic arithmetic;
} AttentionTile;

typedef struct AttentionSizes {
    int64_t heads;   /* of keys, in the whole batch */
    int64_t queries; /* that share one of those */
    int64_t keys;
    int64_t key_quads;
    int64_t value_quads;
    Arithmetic roughest; /* that it allows */
    bool is_causal;
} AttentionSizes;

enum { MAX_ATTENTION_SPLITS = 32 };

static inline int attention_tile_queries(const AttentionTile *tile) {
    return 4 * tile->blocks * tile->threads_y;
}

static inline int attention_tile_keys(const AttentionTile *tile) {
    return tile->keys * tile->threads_x;
}

int64_t attention_tile_shared_quads(const AttentionTile *tile, int64_t value_quads);
/* NULL if no tile suits these sizes. Splits are of the keys, among workgroups. */
const AttentionTile *choose_attention_tile(AttentionSizes sizes, const Emitter *e,
                                           int64_t *out_splits);
int attention_tile_count(void);
/* Counted from 1. */
const AttentionTile *attention_tile_numbered(int number);
