#include "kernels/attention_tiles.h"

#include <math.h>

/* Rates are multiply-adds a nanosecond on one core, fitted to timings on one large GPU. */
static const struct {
    AttentionTile tile;
    int work_rate;    /* at which a workgroup keeps its core busy */
    int latency_rate; /* at which it gets past its waits */
} CANDIDATES[] = {
    {{16, 8, 2, 4, 4, 16}, 133, 196},                            /* 64 queries by 64 keys */
    {{8, 16, 1, 8, 4, 16}, 128, 215},                            /* 64 queries by 64 keys */
    {{16, 8, 1, 4, 4, 16}, 109, 155},                            /* 32 queries by 64 keys */
    {{4, 16, 1, 8, 2, 16}, 112, 62},                             /* 64 queries by 32 keys */
    {{16, 4, 1, 2, 8, 16}, 88, 51},                              /* 16 queries by 32 keys */
    {{32, 4, 1, 2, 8, 4}, 85, 100},                              /* 16 queries by 64 keys */
    {{8, 16, 1, 2, .arithmetic = ARITHMETIC_PRECISE}, 277, 146}, /* 64 queries by 16 keys */
    {{8, 16, 1, 4, .arithmetic = ARITHMETIC_PRECISE}, 331, 179}, /* 64 queries by 32 keys */
    {{8, 16, 1, 2, .arithmetic = ARITHMETIC_HALF}, 450, 250},    /* 64 queries by 16 keys */
    {{8, 16, 1, 4, .arithmetic = ARITHMETIC_HALF}, 560, 330},    /* 64 queries by 32 keys */
    {{8, 16, 2, 4, .arithmetic = ARITHMETIC_HALF}, 600, 400},    /* 128 queries by 32 keys */
};

/* With less, a tile is mostly empty, or its time is all in waiting. Work is counted in quads. */
enum { FEWEST_QUERIES = 16, LEAST_WORK = 1 << 24, WIDEST_ON_UNITS = 256 };
enum { FIXED_KEYS = 64 }; /* whose time a group on matrix units takes to start and to end */
enum { MERGE_NANOSECONDS = 3000, MERGED_QUADS_PER_NANOSECOND = 100 };

int attention_tile_count(void) {
    return (int)COUNT_OF(CANDIDATES);
}

const AttentionTile *attention_tile_numbered(int number) {
    return &CANDIDATES[number - 1].tile;
}

int64_t attention_tile_shared_quads(const AttentionTile *tile, int64_t value_quads) {
    int64_t queries = attention_tile_queries(tile);
    int64_t keys = attention_tile_keys(tile);
    int64_t values = tile->value_step * ceil_div(value_quads, tile->threads_x) * tile->threads_x;
    return MAX((queries + keys) * (tile->step + 1), keys * (queries / 4 + 1) + values);
}

static int64_t whole_fragments(int64_t quads) {
    return ceil_div(quads, 4) * 4;
}

/* What attention_units.wgsl declares: keys and values, and two fragments for each subgroup. */
static int64_t bytes_on_units(const AttentionTile *tile, AttentionSizes sizes) {
    int64_t pitch = whole_fragments(sizes.key_quads) + whole_fragments(sizes.value_quads) + 2;
    int copies = tile->arithmetic == ARITHMETIC_PRECISE ? 2 : 1;
    return 8 * pitch * attention_tile_keys(tile) * copies + (8 + 16) * 16 * 18 + 48;
}

/* Tint has no barrier for a subgroup. A thread keeps its part of the queries and of their sums. */
static bool fits_units(const AttentionTile *tile, AttentionSizes sizes, const Emitter *e) {
    int copies = tile->arithmetic == ARITHMETIC_PRECISE ? 2 : 1;
    int64_t registers = tile->blocks * (copies * whole_fragments(sizes.key_quads) +
                                        2 * whole_fragments(sizes.value_quads));
    return tile->arithmetic <= sizes.roughest && has_units(e, tile->arithmetic) &&
           !e->gpu->has_tint && registers <= (4L - tile->blocks) * e->profile->most_sums &&
           MAX(sizes.key_quads, sizes.value_quads) <= WIDEST_ON_UNITS / 4 &&
           bytes_on_units(tile, sizes) <= e->gpu->workgroup_bytes;
}

static bool fits(const AttentionTile *tile, AttentionSizes sizes, const Emitter *e) {
    if (tile->arithmetic != ARITHMETIC_PLAIN) return fits_units(tile, sizes, e);
    int64_t value_quads = sizes.value_quads;
    int64_t exchanges = (int64_t)tile->threads_x * tile->threads_y + 2;
    int64_t quads = attention_tile_shared_quads(tile, value_quads) + exchanges;
    int64_t sums = 4L * tile->blocks * (tile->keys + 4 * ceil_div(value_quads, tile->threads_x));
    return 16 * quads <= e->gpu->workgroup_bytes && sums <= 2L * e->profile->most_sums;
}

/* In nanoseconds. */
static double estimate(AttentionSizes sizes, int index, int64_t splits, const Emitter *e) {
    int cores = e->profile->cores;
    const AttentionTile *tile = &CANDIDATES[index].tile;
    int64_t queries = attention_tile_queries(tile);
    int64_t keys = attention_tile_keys(tile);
    int64_t quads = tile->arithmetic == ARITHMETIC_PLAIN
                        ? ceil_div(sizes.key_quads, tile->step) * tile->step +
                              ceil_div(sizes.value_quads, tile->threads_x) * tile->threads_x
                        : whole_fragments(sizes.key_quads) + whole_fragments(sizes.value_quads);
    int64_t key_blocks = ceil_div(ceil_div(sizes.keys, keys), splits);
    bool is_plain = tile->arithmetic == ARITHMETIC_PLAIN;
    double work = (double)(queries * 4 * quads *
                           (key_blocks * keys + (is_plain ? keys / 2 : FIXED_KEYS * tile->blocks)));
    int64_t groups = sizes.heads * ceil_div(sizes.queries, queries) * splits;
    double busy = (double)ceil_div(groups, cores) * work / CANDIDATES[index].work_rate;
    /* A core has no more workgroup memory than one group may take. */
    int64_t rounds =
        is_plain
            ? 1
            : ceil_div(groups, cores * (e->gpu->workgroup_bytes / bytes_on_units(tile, sizes)));
    double waiting = (double)rounds * work / CANDIDATES[index].latency_rate;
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
    int64_t least_work = has_units(e, ARITHMETIC_PRECISE) ? LEAST_WORK / 4 : LEAST_WORK;
    if (!tuning.attention_tile && (sizes.queries < FEWEST_QUERIES || work < least_work))
        return NULL;
    const AttentionTile *best = NULL;
    double best_cost = INFINITY;
    for (int i = 0; i < attention_tile_count(); i++) {
        const AttentionTile *tile = &CANDIDATES[i].tile;
        if (!fits(tile, sizes, e)) continue;
        if (tuning.attention_tile && tuning.attention_tile != i + 1) continue;
        int64_t groups = sizes.heads * ceil_div(sizes.queries, attention_tile_queries(tile));
        /* Splits of a cache lie idle until it fills. */
        int64_t wanted = (sizes.is_causal ? 1L : 4L) * e->profile->cores;
        int64_t last = MIN(MAX_ATTENTION_SPLITS, ceil_div(wanted, groups));
        if (tuning.splits > 0) last = MIN(tuning.splits, MAX_ATTENTION_SPLITS);
        for (int64_t splits = tuning.splits > 0 ? last : 1; splits <= last; splits++) {
            double cost = estimate(sizes, i, splits, e);
            if (cost >= best_cost) continue;
            best = tile;
            best_cost = cost;
            *out_splits = splits;
        }
    }
    return best;
}
