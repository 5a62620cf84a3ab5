#include "kernels/tiles.h"

#include <math.h>

#include "kernels/shader.h"

static const Tile TILES[] = {
    {8, 2, 16, 16, 1, 4}, /* 1: 128 x 128 */
    {8, 2, 16, 16, 1, 2}, /* 2 */
    {8, 2, 16, 8, 1, 4},  /* 3: 64 x 128 */
    {8, 1, 16, 8, 1, 4},  /* 4: 64 x 64 */
    {4, 1, 16, 16, 1, 4}, /* 5: 64 x 64 */
    {8, 1, 16, 8, 2, 4},  /* 6: 64 x 64 */
    {4, 1, 16, 8, 2, 4},  /* 7: 32 x 64 */
    {8, 1, 16, 4, 4, 4},  /* 8: 32 x 64 */
    {4, 1, 8, 8, 4, 4},   /* 9: 32 x 32 */
    {4, 1, 8, 16, 1, 4},  /* 10: 64 x 32 */
    {4, 1, 8, 4, 8, 2},   /* 11: 16 x 32 */
    {4, 1, 4, 4, 16, 2},  /* 12: 16 x 16 */
    {4, 1, 8, 16, 1, 0},  /* 13: 64 x 32 */
    {2, 1, 4, 32, 1, 0},  /* 14: 64 x 16 */
    {4, 1, 8, 4, 8, 0},   /* 15: 16 x 32 */
    {2, 1, 4, 4, 16, 0},  /* 16: 8 x 16 */
    {1, 1, 4, 1, 64, 0},  /* 17: 1 x 16 */
    {8, 2, 8, 8, 2, 4},   /* 18: 64 x 64 */
    {8, 1, 8, 4, 8, 2},   /* 19: 32 x 32 */
    {8, 2, 8, 8, 1, 0},   /* 20: 64 x 64 */
};

enum { CPU_TILE = 20, CPU_TILE_FROM_QUADS = 1 << 20, MAX_SPLITS = 32 };

int tile_shared_quads(const Tile *tile) {
    int rows = tile->rows * tile->threads_y;
    int quads = tile->quads * tile->threads_x;
    int depth = tile->slices * tile->step;
    int stage = depth ? rows * (depth + 1) + 4 * depth * quads : 0;
    return MAX(stage, tile->slices > 1 ? tile->slices * rows * quads : 0);
}

static Tiling tile_with(Product product, const Tile *tile, int64_t splits) {
    int64_t stage = (int64_t)tile->slices * MAX(tile->step, 1);
    int64_t stages = ceil_div(MAX(product.depth_quads, 1), stage);
    int64_t stages_per_split = ceil_div(stages, splits);
    return (Tiling){*tile, ceil_div(product.rows, (int64_t)tile->rows * tile->threads_y),
                    ceil_div(product.cols, (int64_t)4 * tile->quads * tile->threads_x),
                    ceil_div(stages, stages_per_split), stages_per_split * stage};
}

static double estimate(Product product, const Tiling *tiling, const GpuInfo *gpu) {
    const Tile *tile = &tiling->tile;
    double cores = (double)threads_to_fill(gpu) / 512;
    double groups =
        (double)(product.batch * tiling->row_tiles * tiling->col_tiles * tiling->splits);
    double steps = (double)tiling->quads_per_split / tile->slices;
    double work = 16.0 * tile->rows * tile->quads +
                  (tile->step ? 6.0 : 14.0) * (tile->rows + 4 * tile->quads);
    double busy = ceil(groups / cores) * tile_threads(tile) / 128 * (steps * work + 200);
    double waiting = steps / MAX(tile->step, 1) * 600;
    return fmax(busy, waiting) + 0.3 * fmin(busy, waiting) + (tiling->splits > 1 ? 5000 : 0);
}

Tiling choose_tiling(Product product, const GpuInfo *gpu, Tuning tuning) {
    /* A CPU runs barriers slowly, which matters only when there is real work. */
    int64_t work =
        product_of((int64_t[]){product.batch, product.rows, product.cols, product.depth_quads}, 4);
    if (!tuning.tile && gpu->adapter.kind == PTERON_ADAPTER_SOFTWARE && work >= CPU_TILE_FROM_QUADS)
        return tile_with(product, &TILES[CPU_TILE - 1], 1);

    Tiling best = tile_with(product, &TILES[CPU_TILE - 1], 1);
    double best_cost = INFINITY;
    for (int i = 0; i < (int)COUNT_OF(TILES); i++) {
        if (16U * (unsigned)tile_shared_quads(&TILES[i]) > gpu->workgroup_bytes) continue;
        if (tuning.tile && tuning.tile != i + 1) continue;
        for (int splits = 1; splits <= MAX_SPLITS; splits++) {
            if (tuning.splits && splits != tuning.splits) continue;
            Tiling tiling = tile_with(product, &TILES[i], splits);
            double cost = estimate(product, &tiling, gpu);
            if (cost < best_cost) {
                best = tiling;
                best_cost = cost;
            }
        }
    }
    return best;
}

int tile_count(void) {
    return (int)COUNT_OF(TILES);
}
