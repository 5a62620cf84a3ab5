/* Matrix products, and convolutions as products. */
#include <string.h>

#include "kernels/emitters.h"
#include "kernels/tiles.h"

/* A window of one tap that visits every pixel leaves an ordinary product. */
static bool is_windowed(const Node *node) {
    for (int i = 0; node->primitive == PRIM_CONV && i < SPATIAL_AXES; i++) {
        const Window *window = &node->conv.window;
        if (window->kernel[i] != SYM_ONE || window->stride[i] != SYM_ONE ||
            window->padding[i] != SYM_ZERO || node->conv.is_transposed)
            return true;
    }
    return false;
}

static Product product_of_task(const Task *task) {
    const Tensor *right = &task->inputs[1];
    bool is_convolution = task->node->primitive == PRIM_CONV;
    int64_t batch = is_convolution ? right->sizes[0] : product_of(right->sizes, right->rank - 2);
    int64_t taps = is_convolution ? product_of(right->sizes + 1, SPATIAL_AXES) : 1;
    int64_t cols = tensor_width(&task->shape);
    Arithmetic roughest = task->node->allows_half ? ARITHMETIC_HALF : ARITHMETIC_PRECISE;
    return (Product){batch,
                     tensor_count(&task->shape) / cols / batch,
                     cols,
                     taps * ceil_div(tensor_width(&task->inputs[0]), 4),
                     tensor_dtype(right) == DTYPE_F16,
                     node_is_float(task->node) ? roughest : ARITHMETIC_PLAIN};
}

static void describe_operands(Shader *s, const Task *task, Product product) {
    const Node *node = task->node;
    const Tensor *left = &task->inputs[0];
    const Tensor *right = &task->inputs[1];
    int64_t channels = tensor_width(left);
    shader_input(s, "left", left, channels, FOUR_LANES);
    shader_input(s, "right", right, product.cols, FOUR_LANES);
    shader_constant(s, "IS_RAGGED", channels % 4 != 0);
    shader_u32(s, "channels", channels);
    shader_u32(s, "quads_per_tap", MAX(ceil_div(channels, 4), 1));
    shader_u32(s, "right_rows_per_batch", tensor_count(right) / product.cols / product.batch);
    if (is_windowed(node)) {
        shader_constant(s, "IS_WINDOWED", true);
        shader_constant(s, "IS_TRANSPOSED", node->conv.is_transposed);
        shader_window(s, &node->conv.window, left, &task->shape);
    }
    if (node->primitive == PRIM_MATMUL_Q4) {
        shader_constant(s, "IS_PACKED", true);
        shader_input(s, "scales", &task->inputs[2], product.cols, FOUR_LANES);
        shader_u32(s, "group_size", q4_group_size(task));
    }
}

/* Whether the rows of 4-bit weights that a thread stages lie in one word, and have one scale. */
static bool shares_words(const Task *task, int rows) {
    return task->node->primitive == PRIM_MATMUL_Q4 && rows > 0 && NIBBLES_PER_WORD % rows == 0 &&
           q4_group_size(task) % NIBBLES_PER_WORD == 0;
}

static void describe_fragments(Shader *s, const Tile *tile) {
    const GpuInfo *gpu = s->e->gpu;
    Fragments fragments = tile_fragments(tile, gpu);
    shader_constant(s, "IS_PRECISE", tile->arithmetic == ARITHMETIC_PRECISE);
    shader_constant(s, "SIZE", gpu->matrix_size);
    shader_constant(s, "SUBGROUP", gpu->most_subgroup_size);
    shader_constant(s, "SUBGROUPS_X", fragments.subgroups_x);
    shader_constant(s, "FRAGMENTS_X", fragments.x);
    shader_constant(s, "FRAGMENTS_Y", fragments.y);
    shader_constant(s, "FRAGMENTS_K", fragments.depth);
    shader_constant(s, "FRAGMENT_QUADS",
                    gpu->matrix_size * gpu->matrix_size / 4 / gpu->most_subgroup_size);
    shader_u32(s, "zero", 0);
}

/* `delivery` is the task whose epilogue takes the sums. */
static bool emit_tiles(Emitter *e, const Task *task, const Task *delivery, Product product,
                       const Tiling *tiling) {
    const Tile *tile = &tiling->tile;
    int threads = tile_threads(tile);
    int depth = tile->slices * tile->step;
    bool is_on_units = tile->arithmetic != ARITHMETIC_PLAIN;
    Shader s = shader_begin(e, delivery, is_on_units ? "matmul_units" : "matmul");
    if (is_on_units) {
        shader_enable_matrices(&s);
        describe_fragments(&s, tile);
    }
    describe_operands(&s, task, product);
    shader_constant(&s, "ROWS", tile->rows);
    shader_constant(&s, "QUADS", tile->quads);
    shader_constant(&s, "THREADS_X", tile->threads_x);
    shader_constant(&s, "THREADS_Y", tile->threads_y);
    shader_constant(&s, "SLICES", tile->slices);
    shader_constant(&s, "STEP", tile->step);
    shader_constant(&s, "LEFT_LOADS", tile->rows * tile->threads_y * depth / threads);
    int right_loads = 4 * depth * tile->quads * tile->threads_x / threads;
    shader_constant(&s, "RIGHT_LOADS", right_loads);
    shader_constant(&s, "SHARES_WORDS", shares_words(task, right_loads));
    shader_constant(&s, "SHARED_QUADS", tile_shared_quads(tile));
    shader_u32(&s, "rows", product.rows);
    shader_u32(&s, "col_quads", ceil_div(product.cols, 4));
    shader_u32(&s, "depth_quads", product.depth_quads);
    shader_u32(&s, "row_tiles", tiling->row_tiles);
    shader_u32(&s, "col_tiles", tiling->col_tiles);
    shader_u32(&s, "splits", tiling->splits);
    shader_u32(&s, "quads_per_split", tiling->quads_per_split);
    shader_epilogue(&s, product.cols, FOUR_LANES);
    s.dispatch.turns = tiling->quads_per_split;
    return shader_dispatch(&s, threads,
                           product.batch * tiling->splits * tiling->row_tiles * tiling->col_tiles);
}

bool emit_matmul(Emitter *e, const Task *task) {
    Product product = product_of_task(task);
    Tiling tiling = choose_tiling(product, e);
    if (tiling.splits == 1) return emit_tiles(e, task, task, product, &tiling);

    int64_t sizes[] = {product.batch * product.rows, tiling.splits, product.cols};
    Tensor partial_sums;
    TRY(emitter_temporary(e, task->node->dtype, sizes, 3, &partial_sums));
    Task partial = task_storing(task->node, &partial_sums, task->node->origins);
    TRY(emit_tiles(e, task, &partial, product, &tiling));

    Node sum = {PRIM_REDUCE, task->node->dtype, .reduce = {1, OP_ADD}};
    Task total = *task;
    total.node = &sum;
    total.inputs[0] = tensor_permute(&partial_sums, (int[]){0, 2, 1});
    total.shape = tensor_dense(NULL, (int64_t[]){sizes[0], sizes[2]}, 2, NULL);
    return emit_reduce(e, &total);
}

bool emit_gated_matmul(Emitter *e, const Task *task) {
    int64_t width = tensor_width(&task->shape);
    int64_t sizes[] = {tensor_count(&task->shape) / width, 2 * width};
    Tensor halves;
    TRY(emitter_temporary(e, DTYPE_F32, sizes, 2, &halves));
    Task product = task_storing(task->node, &halves, task->node->origins);
    memcpy(product.inputs, task->inputs, sizeof product.inputs);
    return emit_matmul(e, &product) && emit_gate(e, task, &halves);
}
