/* How a GEMM is cut among workgroups and threads. */
#pragma once

#include "kernels/kernels.h"

typedef enum Arithmetic {
    ARITHMETIC_PLAIN,
    ARITHMETIC_PRECISE, /* on matrix units, as exact as float32 */
    ARITHMETIC_HALF,    /* on matrix units, with operands rounded to 16 bits */
} Arithmetic;

typedef struct Product {
    int64_t batch;
    int64_t rows;
    int64_t cols;
    int64_t depth_quads;
    Arithmetic roughest; /* that it allows */
} Product;

/* The constants of matmul.wgsl. For matmul_units.wgsl, the first four only give its extent. */
typedef struct Tile {
    int rows;  /* of each thread */
    int quads; /* of columns, of each thread */
    int threads_x;
    int threads_y;
    int slices;
    int step; /* quads of depth that each slice takes from workgroup memory; 0 to use none */
    Arithmetic arithmetic;
} Tile;

/* How many square fragments of a tile fall to each subgroup. */
typedef struct Fragments {
    int y;
    int x;
    int depth;
    int subgroups_x;
} Fragments;

typedef struct Tiling {
    Tile tile;
    int64_t row_tiles;
    int64_t col_tiles;
    int64_t splits; /* for split-K: of the depth, among workgroups */
    int64_t quads_per_split;
} Tiling;

static inline int tile_threads(const Tile *tile) {
    return tile->threads_x * tile->threads_y * tile->slices;
}

/* Whether the device should do this arithmetic on matrix units. */
bool has_units(const Emitter *e, Arithmetic arithmetic);
Fragments tile_fragments(const Tile *tile, const GpuInfo *gpu);
int tile_shared_quads(const Tile *tile);
Tiling choose_tiling(Product product, const Emitter *e);
int tile_count(void);
/* Counted from 1. */
const Tile *tile_numbered(int number);
