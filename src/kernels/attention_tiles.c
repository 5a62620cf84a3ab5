#include "kernels/attention_tiles.h"

#include <math.h>

/* Rates are multiply-adds a nanosecond on one core, fitted to timings on one large GPU. */
static const struct {
    AttentionTile tile;
    int work_rate;    /* at which a workgroup keeps its core busy */
    int latency_rate; /* at which it gets past its waits */
} CANDIDATES[] = {
    {{16, 8, 2, 4, 4, 16}, 133, 196}, /* 64 queries by 64 keys */
    {{8, 16, 1, 8, 4, 16}, 128, 215}, /* 64 queries by 64 keys */
    {{16, 8, 1, 4, 4, 16}, 109, 155}, /* 32 queries by 64 keys */
    {{4, 16, 1, 8, 2, 16}, 112, 62},  /* 64 queries by 32 keys */
    {{16, 4, 1, 2, 8, 16}, 88, 51},   /* 16 queries by 32 keys */
    {{32, 4, 1, 2, 8, 4}, 85, 100},   /* 16 queries by 64 keys */
};

/* With less, a tile is mostly empty, or its time is all in waiting. Work is counted in quads. */
enum { FEWEST_QUERIES = 16, LEAST_WORK = 1 << 24 };
enum { MERGE_NANOSECONDS = 3000, MERGED_QUADS_PER_NANOSECOND = 100 };

int attention_tile_count(void) {
    return (int)COUNT_OF(CANDIDATES);
}

int64_t attention_tile_shared_quads(const AttentionTile *tile, int64_t value_quads) {
    int64_t queries = attention_tile_queries(tile);
    int64_t keys = attention_tile_keys(tile);
    int64_t values = tile->value_step * ceil_div(value_quads, tile->threads_x) * tile->threads_x;
    return MAX((queries + keys) * (tile->step + 1), keys * (queries / 4 + 1) + values);
}

static bool fits(const AttentionTile *tile, int64_t value_quads, const Emitter *e) {
    int64_t exchanges = 2L * tile->threads_x * tile->threads_y + 1;
    int64_t quads = attention_tile_shared_quads(tile, value_quads) + exchanges;
    int64_t sums = 4L * tile->blocks * (tile->keys + 4 * ceil_div(value_quads, tile->threads_x));
    return 16 * quads <= e->gpu->workgroup_bytes && sums <= 2L * e->profile->most_sums;
}

/* In nanoseconds. */
static double estimate(AttentionSizes sizes, int index, int64_t splits, int cores) {
    const AttentionTile *tile = &CANDIDATES[index].tile;
    int64_t queries = attention_tile_queries(tile);
    int64_t keys = attention_tile_keys(tile);
    int64_t quads = ceil_div(sizes.key_quads, tile->step) * tile->step +
                    ceil_div(sizes.value_quads, tile->threads_x) * tile->threads_x;
    int64_t stages = ceil_div(ceil_div(sizes.keys, keys), splits);
    double work = (double)(queries * keys * 4 * quads) * ((double)stages + 0.5);
    int64_t groups = sizes.heads * ceil_div(sizes.queries, queries) * splits;
    double busy = (double)ceil_div(groups, cores) * work / CANDIDATES[index].work_rate;
    double waiting = work / CANDIDATES[index].latency_rate;
    double merged = (double)(sizes.heads * sizes.queries) * (double)(sizes.value_quads * splits);
    return sqrt(busy * busy + waiting * waiting) +
           (splits > 1 ? MERGE_NANOSECONDS + merged / MERGED_QUADS_PER_NANOSECOND : 0);
}

const AttentionTile *choose_attention_tile(AttentionSizes sizes, const Emitter *e,
                                           int64_t *out_splits) {
    Tuning tuning = e->tuning;
    int64_t work = product_of(
        (int64_t[]){sizes.heads, sizes.queries, sizes.keys, sizes.key_quads + sizes.value_quads},
        4);
    if (!tuning.attention_tile && (sizes.queries < FEWEST_QUERIES || work < LEAST_WORK))
        return NULL;
    const AttentionTile *best = NULL;
    double best_cost = INFINITY;
    for (int i = 0; i < attention_tile_count(); i++) {
        const AttentionTile *tile = &CANDIDATES[i].tile;
        if (!fits(tile, sizes.value_quads, e)) continue;
        if (tuning.attention_tile && tuning.attention_tile != i + 1) continue;
        int64_t groups = sizes.heads * ceil_div(sizes.queries, attention_tile_queries(tile));
        int64_t last = MIN(MAX_ATTENTION_SPLITS, ceil_div(4L * e->profile->cores, groups));
        if (tuning.splits > 0) last = MIN(tuning.splits, MAX_ATTENTION_SPLITS);
        for (int64_t splits = tuning.splits > 0 ? last : 1; splits <= last; splits++) {
            double cost = estimate(sizes, i, splits, e->profile->cores);
            if (cost >= best_cost) continue;
            best = tile;
            best_cost = cost;
            *out_splits = splits;
        }
    }
    return best;
}
