/* GEMM, and convolutions as implicit GEMM. With split-K, a second dispatch adds up the splits. */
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
    const Tensor *right = &task->product.right;
    const Node *node = task->node;
    int64_t batch = node->format.experts ? task->shape.sizes[0] : task_matrices(task);
    int64_t taps = node->primitive == PRIM_CONV ? product_of(right->sizes + 1, SPATIAL_AXES) : 1;
    int64_t cols = tensor_width(right);
    Arithmetic roughest = node->allows_half ? ARITHMETIC_HALF : ARITHMETIC_PRECISE;
    return (Product){batch, tensor_count(&task->shape) / tensor_width(&task->shape) / batch, cols,
                     taps * ceil_div(tensor_width(&task->product.left), 4),
                     node_is_float(node) ? roughest : ARITHMETIC_PLAIN};
}

bool product_is_in_halves(const Emitter *e, const Task *task) {
    return choose_tiling(product_of_task(task), e).tile.arithmetic == ARITHMETIC_HALF;
}

/* Which operands go to matrix units as they are stored. */
typedef struct Halves {
    bool left;
    bool right;
} Halves;

static bool has_octets_of_halves(const Tensor *tensor) {
    return tensor_is_halves(tensor) && tensor_has_vectors(tensor, tensor_width(tensor), 8);
}

static Halves find_halves(const Task *task, const Tile *tile) {
    return (Halves){tile->arithmetic == ARITHMETIC_HALF &&
                        has_octets_of_halves(&task->product.left),
                    tile->arithmetic != ARITHMETIC_PLAIN && !task_group_size(task) &&
                        has_octets_of_halves(&task->product.right)};
}

/* Each operand is read once for every tile of the other, and in 32 bits the caches cannot keep the
 * units fed. */
static bool repays_halving(const Emitter *e, const Task *task, Product product, int side) {
    enum { LEAST_REUSE = 2048, LEAST_COUNT = 1 << 20 };
    const Tensor *x = &task->inputs[side];
    int64_t count = tensor_count(x);
    ONLY_IF(task->node->primitive == PRIM_MATMUL && tensor_dtype(x) == DTYPE_F32 &&
            tensor_width(x) % 8 == 0 && count <= x->storage->count &&
            (side == 0 || !task->node->format.scales));
    return e->tuning.halves_operands ||
           ((side == 0 ? product.cols : product.rows) >= LEAST_REUSE && count >= LEAST_COUNT);
}

/* Makes a large product's operands copies in halves, as far as there are bindings for them. */
static bool halve_operands(Emitter *e, Task *task, Product product) {
    int spare_bindings = GPU_MAX_STORAGE_BINDINGS - task_binding_count(task);
    for (int side = 0; side < 2; side++) {
        if (!repays_halving(e, task, product, side) || spare_bindings-- <= 0) continue;
        Tensor x = task->inputs[side];
        TRY(emitter_temporary(e, DTYPE_F16, x.sizes, x.rank, &task->inputs[side]));
        Task copy = {.epilogue = {expression_copy(true), {x}, 1, task->inputs[side]},
                     .origins = task->node->origins};
        TRY(emit_map(e, &copy));
    }
    return true;
}

/* The kernel turns to the original of a copy wherever halves fail it. */
static void describe_originals(Shader *s, const Task *task, const Tensor *originals) {
    static const char *const NAMES[][3] = {{"left", "exact_left", "LEFT_IS_COPY"},
                                           {"right", "exact_right", "RIGHT_IS_COPY"}};
    for (int side = 0; side < 2; side++) {
        const Tensor *x = &originals[side];
        bool is_copy = x->storage != task->inputs[side].storage;
        if (is_copy) shader_input(s, NAMES[side][1], x, tensor_width(x), VEC4);
        shader_option(s, NAMES[side][1], NAMES[side][is_copy]);
        shader_constant(s, NAMES[side][2], is_copy);
    }
}

static void describe_left(Shader *s, const Task *task, Vector vector) {
    const Node *node = task->node;
    const Tensor *left = &task->product.left;
    int64_t channels = tensor_width(left);
    shader_input(s, "left", left, channels, vector);
    shader_constant(s, "IS_RAGGED", channels % 4 != 0);
    shader_u32(s, "channels", channels);
    shader_u32(s, "quads_per_tap", MAX(ceil_div(channels, 4), 1));
    if (is_windowed(node)) {
        shader_constant(s, "IS_WINDOWED", true);
        shader_constant(s, "IS_TRANSPOSED", node->conv.is_transposed);
        shader_window(s, &node->conv.window, left, &task->shape);
    }
}

/* A thread loads `rows` of the right matrix. */
static void describe_right(Shader *s, const Task *task, int rows, bool is_half) {
    int64_t group_size = task_group_size(task);
    bool is_packed = task->node->format.is_packed;
    bool shares_word = is_packed && rows > 0 && NIBBLES_PER_WORD % rows == 0;
    bool shares_group = group_size > 0 && rows > 0 && group_size % rows == 0;
    shader_weights(s, task, is_half ? VEC8 : VEC4);
    shader_constant(s, "RIGHT_IS_HALF", is_half);
    shader_constant(s, "RIGHT_LOADS", rows);
    shader_constant(s, "ROWS_SHARE", shares_word || shares_group);
    shader_constant(s, "LEVEL_FETCHES", shares_word ? 1 : rows);
    shader_constant(s, "GROUP_FETCHES", shares_group || !group_size ? 1 : rows);
}

static void describe_fragments(Shader *s, const Task *task, const Tile *tile, Halves halves) {
    const GpuInfo *gpu = s->e->gpu;
    Fragments fragments = tile_fragments(tile, gpu);
    bool is_precise = tile->arithmetic == ARITHMETIC_PRECISE;
    bool has_whole_levels =
        task->node->format.is_packed || dtype_bits(tensor_dtype(&task->product.right)) == 8;
    bool right_fits = halves.right || (has_whole_levels && !task_group_size(task));
    shader_constant(s, "IS_PRECISE", is_precise);
    shader_constant(s, "RIGHT_HAS_REST", is_precise && !right_fits);
    shader_constant(s, "LEFT_IS_HALF", halves.left);
    /* As measured: where few groups share a core, fetching waits best behind the barrier. */
    shader_constant(s, "FETCHES_FIRST", is_precise && tile_threads(tile) < THREADS_PER_CORE / 2);
    shader_constant(s, "RIGHT_PEAKS", 1 + halves.right);
    shader_constant(s, "SUBGROUPS_X", fragments.subgroups_x);
    shader_constant(s, "FRAGMENTS_X", fragments.x);
    shader_constant(s, "FRAGMENTS_Y", fragments.y);
    shader_constant(s, "FRAGMENTS_K", fragments.depth);
    shader_constant(s, "PHASES", gpu->matrix_size * gpu->matrix_size / 4 / gpu->most_subgroup_size);
}

/* `delivery` is the task whose epilogue takes the sums. */
static bool emit_tiles(Emitter *e, const Task *original, const Task *delivery, Product product,
                       const Tiling *tiling) {
    const Tile *tile = &tiling->tile;
    Task halved = *original;
    const Task *task = &halved;
    if (tile->arithmetic == ARITHMETIC_HALF) TRY(halve_operands(e, &halved, product));
    int threads = tile_threads(tile);
    int depth = tile->slices * tile->step;
    Halves halves = find_halves(task, tile);
    int left_loads = tile->rows * tile->threads_y * depth / threads >> halves.left;
    int right_loads = 4 * depth * tile->quads * tile->threads_x / threads >> halves.right;
    bool is_on_units = tile->arithmetic != ARITHMETIC_PLAIN;
    Shader s = shader_begin(e, delivery, is_on_units ? "matmul_units" : "matmul");
    if (is_on_units) {
        shader_enable_matrices(&s);
        describe_fragments(&s, task, tile, halves);
    }
    describe_left(&s, task, halves.left ? VEC8 : VEC4);
    describe_right(&s, task, right_loads, halves.right);
    describe_originals(&s, task, original->inputs);
    shader_constant(&s, "ROWS", tile->rows);
    shader_constant(&s, "QUADS", tile->quads);
    shader_constant(&s, "THREADS_X", tile->threads_x);
    shader_constant(&s, "THREADS_Y", tile->threads_y);
    shader_constant(&s, "SLICES", tile->slices);
    shader_constant(&s, "STEP", tile->step);
    shader_constant(&s, "LEFT_LOADS", left_loads);
    shader_constant(&s, "SHARED_QUADS", tile_shared_quads(tile));
    shader_u32(&s, "rows", product.rows);
    shader_u32(&s, "col_quads", ceil_div(product.cols, 4));
    shader_u32(&s, "depth_quads", product.depth_quads);
    shader_u32(&s, "row_tiles", tiling->row_tiles);
    shader_u32(&s, "col_tiles", tiling->col_tiles);
    shader_u32(&s, "splits", tiling->splits);
    shader_u32(&s, "quads_per_split", tiling->quads_per_split);
    shader_epilogue(&s, product.cols, VEC4);
    s.dispatch.is_in_halves = tile->arithmetic == ARITHMETIC_HALF;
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
    total.x = tensor_permute(&partial_sums, (int[]){0, 2, 1});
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
