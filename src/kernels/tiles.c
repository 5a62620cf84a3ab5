#include "kernels/tiles.h"

#include <math.h>

/* Costs are in nanoseconds, fitted to timings of common layers on one large GPU. Only how they
 * compare matters. A stage is one turn of the loop over the depth. */
typedef struct Candidate {
    Tile tile;
    int stage_work;    /* for which a stage keeps a core busy */
    int stage_latency; /* that it takes on an idle core */
    int fixed_work;    /* of each workgroup */
} Candidate;

static const Candidate CANDIDATES[] = {
    {{8, 2, 16, 8, 1, 4}, 970, 1250, 1790},   /* 64 x 128 */
    {{8, 1, 16, 16, 1, 4}, 1037, 1067, 1411}, /* 128 x 64 */
    {{4, 2, 8, 16, 1, 4}, 520, 845, 1394},    /* 64 x 64 */
    {{4, 1, 16, 16, 1, 4}, 562, 796, 593},    /* 64 x 64 */
    {{4, 2, 16, 8, 1, 4}, 560, 875, 1158},    /* 32 x 128 */
    {{4, 1, 16, 8, 2, 4}, 578, 610, 584},     /* 32 x 64 */
    {{4, 1, 8, 8, 2, 4}, 271, 658, 411},      /* 32 x 32 */
    {{4, 1, 8, 8, 4, 4}, 589, 546, 745},      /* 32 x 32 */
    {{4, 1, 8, 4, 8, 2}, 364, 479, 429},      /* 16 x 32 */
    {{4, 1, 4, 4, 16, 2}, 480, 374, 584},     /* 16 x 16 */
    {{1, 1, 4, 1, 64, 0}, 174, 1039, 123},    /* 1 x 16 */
    {{8, 2, 8, 8, 1, 0}, 400, 1500, 3000},    /* 64 x 64, with no barrier */
};

enum { MAX_SPLITS = 24, SPLIT_COST = 2450 };
enum { SPLIT_SUMS_PER_NANOSECOND = 1500, FREE_SPLIT_SUMS = 1 << 18 };

int tile_count(void) {
    return (int)COUNT_OF(CANDIDATES);
}

int tile_shared_quads(const Tile *tile) {
    int rows = tile->rows * tile->threads_y;
    int quads = tile->quads * tile->threads_x;
    int depth = tile->slices * tile->step;
    int stage = depth ? rows * (depth + 1) + 4 * depth * quads : 0;
    return MAX(stage, tile->slices > 1 ? tile->slices * rows * quads : 0);
}

static int64_t quads_per_stage(const Tile *tile) {
    return (int64_t)tile->slices * MAX(tile->step, 1);
}

static Tiling tile_with(Product product, const Tile *tile, int64_t splits) {
    int64_t stages = ceil_div(MAX(product.depth_quads, 1), quads_per_stage(tile));
    int64_t stages_per_split = ceil_div(stages, splits);
    return (Tiling){*tile, ceil_div(product.rows, (int64_t)tile->rows * tile->threads_y),
                    ceil_div(product.cols, (int64_t)4 * tile->quads * tile->threads_x),
                    ceil_div(stages, stages_per_split), stages_per_split * quads_per_stage(tile)};
}

static double split_cost(Product product, int64_t splits) {
    double sums = (double)(splits * product.batch * product.rows * product.cols);
    return splits > 1 ? SPLIT_COST + sums / SPLIT_SUMS_PER_NANOSECOND : 0;
}

static double estimate(Product product, const Candidate *candidate, const Tiling *tiling,
                       int cores) {
    int64_t groups = product.batch * tiling->row_tiles * tiling->col_tiles * tiling->splits;
    int64_t groups_per_core = ceil_div(groups, cores);
    int64_t stages = tiling->quads_per_split / quads_per_stage(&tiling->tile);
    double busy =
        (double)groups_per_core * (double)(stages * candidate->stage_work + candidate->fixed_work);
    double waiting = (double)(stages * candidate->stage_latency);
    return sqrt(busy * busy + waiting * waiting) + split_cost(product, tiling->splits);
}

/* No split can do better than to share the stages evenly among the cores. */
static double work_if_even(Product product, const Candidate *candidate, int cores) {
    Tiling whole = tile_with(product, &candidate->tile, 1);
    int64_t stages = whole.quads_per_split / quads_per_stage(&whole.tile);
    double tiles = (double)(product.batch * whole.row_tiles * whole.col_tiles);
    return tiles * (double)(stages * candidate->stage_work) / cores;
}

/* Partial sums may take as much memory as the product's own operands and result. */
static int64_t most_splits(Product product, const GpuInfo *gpu) {
    int64_t rows = product.batch * product.rows;
    int64_t room = MAX(FREE_SPLIT_SUMS, rows * (4 * product.depth_quads + 2 * product.cols));
    room = MIN(room, (int64_t)(gpu->adapter.max_binding_bytes / sizeof(float)));
    return MAX(1, MIN(MAX_SPLITS, room / (rows * product.cols)));
}

static bool fits(const Tile *tile, const Emitter *e) {
    return 16U * (unsigned)tile_shared_quads(tile) <= e->gpu->workgroup_bytes &&
           4 * tile->rows * tile->quads <= e->profile->most_sums;
}

Tiling choose_tiling(Product product, const Emitter *e) {
    Tuning tuning = e->tuning;
    Tiling best = tile_with(product, &CANDIDATES[tile_count() - 1].tile, 1);
    int64_t work =
        product_of((int64_t[]){product.batch, product.rows, product.cols, product.depth_quads}, 4);
    if (!tuning.tile && avoids_barriers(e->profile, work)) return best;

    double best_cost = INFINITY;
    int64_t last = tuning.splits ? tuning.splits : most_splits(product, e->gpu);
    for (int i = 0; i < tile_count(); i++) {
        const Candidate *candidate = &CANDIDATES[i];
        if (!fits(&candidate->tile, e) || (tuning.tile && tuning.tile != i + 1)) continue;
        double least_work = work_if_even(product, candidate, e->profile->cores);
        for (int64_t splits = MAX(tuning.splits, 1); splits <= last; splits++) {
            if (split_cost(product, splits) + least_work > best_cost) break;
            Tiling tiling = tile_with(product, &candidate->tile, splits);
            double cost = estimate(product, candidate, &tiling, e->profile->cores);
            if (cost < best_cost) {
                best = tiling;
                best_cost = cost;
            }
        }
    }
    return best;
}
