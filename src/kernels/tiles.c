#include "kernels/tiles.h"

#include <math.h>
#include <string.h>

/* Costs are in nanoseconds, fitted to timings of common layers on one large GPU. Only how they
 * compare matters. A K-block is one turn of the loop over the depth. On matrix units, the smallest
 * tile of each arithmetic comes first. */
typedef struct Candidate {
    Tile tile;
    int k_block_work;    /* for which a K-block keeps a core busy */
    int k_block_latency; /* that it takes on an idle core */
    int fixed_work;      /* of each workgroup */
    int resident;        /* how many groups a core runs at once; 0 if that decides nothing */
} Candidate;

static const Candidate CANDIDATES[] = {
    {{8, 2, 16, 8, 1, 4}, 970, 1250, 1790},                       /* 64 x 128 */
    {{8, 1, 16, 16, 1, 4}, 1037, 1067, 1411},                     /* 128 x 64 */
    {{4, 2, 8, 16, 1, 4}, 520, 845, 1394},                        /* 64 x 64 */
    {{4, 1, 16, 16, 1, 4}, 562, 796, 593},                        /* 64 x 64 */
    {{4, 2, 16, 8, 1, 4}, 560, 875, 1158},                        /* 32 x 128 */
    {{4, 1, 16, 8, 2, 4}, 578, 610, 584},                         /* 32 x 64 */
    {{4, 1, 8, 8, 2, 4}, 271, 658, 411},                          /* 32 x 32 */
    {{4, 1, 8, 8, 4, 4}, 589, 546, 745},                          /* 32 x 32 */
    {{4, 1, 8, 4, 8, 2}, 364, 479, 429},                          /* 16 x 32 */
    {{4, 1, 4, 4, 16, 2}, 480, 374, 584},                         /* 16 x 16 */
    {{1, 1, 4, 1, 64, 0}, 174, 1039, 123},                        /* 1 x 16 */
    {{4, 1, 16, 8, 1, 8, ARITHMETIC_PRECISE}, 204, 937, 727, 3},  /* 32 x 64 */
    {{8, 1, 16, 8, 1, 4, ARITHMETIC_PRECISE}, 229, 617, 560, 4},  /* 64 x 64 */
    {{8, 2, 16, 8, 1, 4, ARITHMETIC_PRECISE}, 340, 789, 1642, 2}, /* 64 x 128 */
    {{4, 2, 16, 16, 1, 8, ARITHMETIC_PRECISE}, 1147, 317, 2450},  /* 64 x 128 */
    {{8, 2, 16, 16, 1, 8, ARITHMETIC_PRECISE}, 1720, 504, 4951},  /* 128 x 128 */
    {{4, 1, 16, 8, 1, 16, ARITHMETIC_HALF}, 162, 719, 690, 3},    /* 32 x 64 */
    {{8, 1, 16, 8, 1, 8, ARITHMETIC_HALF}, 165, 534, 813, 4},     /* 64 x 64 */
    {{8, 2, 16, 8, 1, 8, ARITHMETIC_HALF}, 237, 620, 1655, 3},    /* 64 x 128 */
    {{16, 1, 16, 8, 1, 8, ARITHMETIC_HALF}, 254, 646, 1665, 3},   /* 128 x 64 */
    {{16, 2, 16, 8, 1, 8, ARITHMETIC_HALF}, 367, 801, 3725, 2},   /* 128 x 128 */
    {{8, 2, 8, 8, 1, 0}, 400, 1500, 3000},                        /* 64 x 64, with no barrier */
};

enum { MAX_SPLITS = 24, SPLIT_COST = 2450, SHORTEST_PRECISE_DEPTH = 128, SHORTEST_HALF_DEPTH = 32 };
/* Their shaders are long, to compile and to fetch, which a small gain does not repay. */
enum { UNITS_HANDICAP = 6000 };
enum { PLAIN_SPLIT_RATE = 1500, UNITS_SPLIT_RATE = 400 }; /* partial sums a nanosecond */
enum { FREE_SPLIT_SUMS = 1 << 18 };

/* The kernels must know their subgroups' size. Naga's Metal loads no fragment from an array of
 * vectors. */
bool has_units(const Emitter *e, Arithmetic arithmetic) {
    const GpuInfo *gpu = e->gpu;
    uint32_t size = gpu->matrix_size;
    uint32_t subgroup = gpu->most_subgroup_size;
    ONLY_IF((e->profile->has_fast_matrices || e->tuning.tile || e->tuning.attention_tile) &&
            subgroup == gpu->least_subgroup_size && (subgroup == size || subgroup == 2 * size) &&
            4 * subgroup <= size * size);
    return gpu->has_tint ? arithmetic == ARITHMETIC_HALF
                         : strcmp(gpu->adapter.backend, "Vulkan") == 0;
}

int tile_count(void) {
    return (int)COUNT_OF(CANDIDATES);
}

const Tile *tile_numbered(int number) {
    return &CANDIDATES[number - 1].tile;
}

int tile_shared_quads(const Tile *tile) {
    int rows = tile->rows * tile->threads_y;
    int quads = tile->quads * tile->threads_x;
    int depth = tile->slices * tile->step;
    int k_block = depth ? rows * (depth + 1) + 4 * depth * quads : 0;
    return MAX(k_block, tile->slices > 1 ? tile->slices * rows * quads : 0);
}

static int64_t quads_per_k_block(const Tile *tile) {
    return (int64_t)tile->slices * MAX(tile->step, 1);
}

static Tiling tile_with(Product product, const Tile *tile, int64_t splits) {
    int64_t k_blocks = ceil_div(MAX(product.depth_quads, 1), quads_per_k_block(tile));
    int64_t k_blocks_per_split = ceil_div(k_blocks, splits);
    return (Tiling){*tile, ceil_div(product.rows, (int64_t)tile->rows * tile->threads_y),
                    ceil_div(product.cols, (int64_t)4 * tile->quads * tile->threads_x),
                    ceil_div(k_blocks, k_blocks_per_split),
                    k_blocks_per_split * quads_per_k_block(tile)};
}

static double split_cost(Product product, const Tile *tile, int64_t splits) {
    double sums = (double)(splits * product.batch * product.rows * product.cols);
    int rate = tile->arithmetic == ARITHMETIC_PLAIN ? PLAIN_SPLIT_RATE : UNITS_SPLIT_RATE;
    return splits > 1 ? SPLIT_COST + sums / rate : 0;
}

static double time_together(const Candidate *candidate, int64_t k_blocks, int64_t groups) {
    double busy =
        (double)groups * (double)(k_blocks * candidate->k_block_work + candidate->fixed_work);
    double waiting = (double)(k_blocks * candidate->k_block_latency);
    return groups ? sqrt(busy * busy + waiting * waiting) : 0;
}

static double estimate(Product product, const Candidate *candidate, const Tiling *tiling,
                       int cores) {
    int64_t groups = product.batch * tiling->row_tiles * tiling->col_tiles * tiling->splits;
    int64_t groups_per_core = ceil_div(groups, cores);
    int64_t resident = candidate->resident ? candidate->resident : groups_per_core;
    int64_t rounds = groups_per_core / resident;
    int64_t k_blocks = tiling->quads_per_split / quads_per_k_block(&tiling->tile);
    double handicap = candidate->tile.arithmetic == ARITHMETIC_PLAIN ? 0 : UNITS_HANDICAP;
    return (double)rounds * time_together(candidate, k_blocks, resident) +
           time_together(candidate, k_blocks, groups_per_core % resident) +
           split_cost(product, &tiling->tile, tiling->splits) + handicap;
}

/* No split can do better than to share the K-blocks evenly among the cores. */
static double work_if_even(Product product, const Candidate *candidate, int cores) {
    Tiling whole = tile_with(product, &candidate->tile, 1);
    int64_t k_blocks = whole.quads_per_split / quads_per_k_block(&whole.tile);
    double tiles = (double)(product.batch * whole.row_tiles * whole.col_tiles);
    return tiles * (double)(k_blocks * candidate->k_block_work) / cores;
}

/* Partial sums may take as much memory as the product's own operands and result. */
static int64_t most_splits(Product product, const GpuInfo *gpu) {
    int64_t rows = product.batch * product.rows;
    int64_t room = MAX(FREE_SPLIT_SUMS, rows * (4 * product.depth_quads + 2 * product.cols));
    room = MIN(room, (int64_t)(gpu->adapter.max_binding_bytes / sizeof(float)));
    return MAX(1, MIN(MAX_SPLITS, room / (rows * product.cols)));
}

/* As near a square as can be, which loads the fewest. */
Fragments tile_fragments(const Tile *tile, const GpuInfo *gpu) {
    int size = (int)gpu->matrix_size;
    int count = 4 * tile->rows * tile->quads * (int)gpu->most_subgroup_size / (size * size);
    int x = 1;
    while (4 * x * x <= count)
        x *= 2;
    return (Fragments){count / x, x, 4 * tile->step / size,
                       4 * tile->quads * tile->threads_x / size / x};
}

/* What matmul_units.wgsl declares: the halves, a quad for each thread, and a word for each line. */
static uint32_t bytes_on_units(const Tile *tile) {
    int rows = tile->rows * tile->threads_y;
    int quads = tile->quads * tile->threads_x;
    int halves = rows * tile->step + 2 * 16 + 4 * tile->step * (quads + 2);
    int copies = tile->arithmetic == ARITHMETIC_PRECISE ? 2 : 1;
    return (uint32_t)(8 * halves * copies + 16 * tile_threads(tile) + 4 * (rows + 4 * quads + 4));
}

/* Two halves leave more error than a short sum in float32 has. And the shortest make angles from
 * positions, which one half cannot hold. */
static bool suits(const Tile *tile, Product product) {
    int shortest =
        tile->arithmetic == ARITHMETIC_PRECISE ? SHORTEST_PRECISE_DEPTH : SHORTEST_HALF_DEPTH;
    return tile->arithmetic <= product.roughest && product.depth_quads >= shortest / 4;
}

static bool fits(const Tile *tile, Product product, const Emitter *e) {
    if ((uint32_t)tile_threads(tile) > e->gpu->most_threads) return false;
    if (tile->arithmetic != ARITHMETIC_PLAIN)
        return has_units(e, tile->arithmetic) && suits(tile, product) &&
               bytes_on_units(tile) <= e->gpu->workgroup_bytes;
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
        if (!fits(&candidate->tile, product, e) || (tuning.tile && tuning.tile != i + 1)) continue;
        double least_work = work_if_even(product, candidate, e->profile->cores);
        for (int64_t splits = MAX(tuning.splits, 1); splits <= last; splits++) {
            if (split_cost(product, &candidate->tile, splits) + least_work > best_cost) break;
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
