/* GEMV, and products of a few rows: what a language model does for each token. */
#include "kernels/emitters.h"

enum { MAX_ROWS = 16, SHORTEST_RUN = 8, LONGEST_RUN = 32 };
enum { MOST_NORMALIZED_ROWS = 4 }; /* since every workgroup repeats the norm */
enum { MOST_ROWS_ON_A_CPU = 2 };   /* which compiles long shaders slowly */
enum { FEWEST_THREADS = 32, USUAL_THREADS = 256, FEWEST_LANES = 8, MOST_LANES = 64 };
enum { NARROWEST_SPREAD = USUAL_THREADS / MOST_LANES, WIDEST_SPREAD = 16 };

static int64_t rows_per_batch(const Task *task) {
    const Tensor *shape = &task->shape;
    int batch_axes = task->product.right.rank - 2;
    return product_of(shape->sizes + batch_axes, shape->rank - 1 - batch_axes);
}

/* The most of the depth that a thread can take at once, within a group. */
static int run_of(const Task *task, int wanted) {
    int64_t group_size = task_group_size(task);
    int run = wanted;
    while ((group_size ? group_size : tensor_width(&task->product.left)) % run)
        run /= 2;
    return run;
}

bool task_is_matvec(const Task *task) {
    const Node *node = task->node;
    return node && node->primitive == PRIM_MATMUL && node_is_float(node) &&
           (task->product.right.rank == 2 || node->format.experts) &&
           rows_per_batch(task) <= MAX_ROWS && tensor_width(&task->product.left) > 0 &&
           run_of(task, SHORTEST_RUN) == SHORTEST_RUN;
}

/* Matches rms(x) * gains, with nothing else in the epilogue. */
static bool is_scaled_rms_norm(const Task *task, int64_t width) {
    const Expression *after = &task->epilogue.expression;
    return task->node && task->node->primitive == PRIM_NORMALIZE &&
           task->node->normalize.mode == NORMALIZE_RMS && task_width(task) == width &&
           task->epilogue.operand_count == 1 && after->count == 3 && after->steps[2].op == OP_MUL &&
           after->steps[0].op == OP_OPERAND && after->steps[1].op == OP_OPERAND &&
           after->steps[2].arguments[0] != after->steps[2].arguments[1];
}

bool task_absorb_norm(Task *task, const Task *norm) {
    Tensor *x = &task->product.left;
    ONLY_IF(task_is_matvec(task) && is_scaled_rms_norm(norm, tensor_width(x)));
    ONLY_IF(rows_per_batch(task) <= MOST_NORMALIZED_ROWS);
    ONLY_IF(task_binding_count(task) < GPU_MAX_STORAGE_BINDINGS);
    ONLY_IF(tensor_is_whole_storage(x) && tensor_equal(x, &norm->epilogue.result));
    Tensor raw;
    ONLY_IF(tensor_reshape(&norm->x, x->sizes, x->rank, &raw));
    *x = raw;
    task->inputs[task->input_count++] = norm->epilogue.operands[0];
    task->norm = norm->node;
    return true;
}

typedef struct Teams {
    int lanes;
    int spread;
    int run;
    int rows;
    bool is_shared;
} Teams;

/* What matvec.wgsl declares: a padded part of the row for each team, and room to add up. */
static uint32_t shared_bytes(const Task *task, Teams teams) {
    int floats_per_quad = task->norm ? 5 : 4;
    int quads = teams.rows * teams.lanes * (teams.run / 4 + 1) + (teams.lanes + 1) * teams.spread;
    return (uint32_t)(quads * floats_per_quad + 4) * sizeof(float);
}

/* Narrow results split the depth among more lanes, to fill the device. The rest is as measured:
 * each turn of the loop waits for memory, and a narrow spread reads it in pieces too small. */
static void share_the_depth(const Emitter *e, const Task *task, Teams *teams) {
    int64_t col_quads = ceil_div(tensor_width(&task->product.right), 4);
    int64_t filling = threads_to_fill(e->profile) / col_quads;
    bool is_narrow = col_quads <= (int64_t)NARROWEST_SPREAD * e->profile->cores;
    int threads = e->gpu->most_threads < USUAL_THREADS ? USUAL_THREADS / 2 : USUAL_THREADS;
    int most_lanes = MOST_LANES;
    if (teams->rows > MOST_NORMALIZED_ROWS) {
        threads = USUAL_THREADS / 2;
        most_lanes = MOST_LANES / 2;
        if (filling > most_lanes) teams->run = run_of(task, LONGEST_RUN / 2);
    } else if (!task->node->format.is_packed && filling >= FEWEST_LANES) {
        filling = MAX(filling * 3 / 8, WIDEST_SPREAD);
        teams->run = run_of(task, 2 * SHORTEST_RUN);
    } else if (is_narrow && e->gpu->most_threads >= 2 * USUAL_THREADS) {
        threads = 2 * USUAL_THREADS;
        most_lanes = 2 * MOST_LANES;
        teams->run = run_of(task, LONGEST_RUN / 2);
    }
    int64_t runs = tensor_width(&task->product.left) / teams->run;
    teams->lanes = power_of_two_at_least(MIN(runs, MAX(filling, FEWEST_LANES)), most_lanes);
    teams->spread = MIN(threads / teams->lanes, MAX(WIDEST_SPREAD, FEWEST_THREADS / teams->lanes));
}

static Teams arrange(const Emitter *e, const Task *task) {
    int most_rows = e->profile->is_cpu ? MOST_ROWS_ON_A_CPU : e->profile->most_sums / 4;
    Teams teams = {.lanes = 1,
                   .spread = FEWEST_THREADS,
                   .run = run_of(task, task->node->format.is_packed ? LONGEST_RUN : SHORTEST_RUN),
                   .rows = power_of_two_at_least(rows_per_batch(task), most_rows)};
    int64_t quads =
        ceil_div(tensor_width(&task->product.right), 4) * tensor_width(&task->product.left);
    if (avoids_barriers(e->profile, 64 * quads)) return teams;

    share_the_depth(e, task, &teams);
    uint32_t room = e->gpu->workgroup_bytes;
    teams.is_shared = teams.rows == 1 || shared_bytes(task, teams) <= room / 2;
    while (teams.is_shared && shared_bytes(task, teams) > room)
        teams.lanes /= 2;
    return teams;
}

bool emit_matvec(Emitter *e, const Task *task) {
    int64_t depth = tensor_width(&task->product.left);
    int64_t cols = tensor_width(&task->product.right);
    int64_t width = tensor_width(&task->shape);
    int64_t rows = tensor_count(&task->shape) / width;
    bool is_gated = task->node->product.is_gated;
    Teams teams = arrange(e, task);
    int64_t blocks_per_batch = ceil_div(rows_per_batch(task), teams.rows);
    int64_t blocks = rows / rows_per_batch(task) * blocks_per_batch;

    Shader s = shader_begin(e, task, "matvec");
    shader_input(&s, "left", &task->product.left, depth, VEC4);
    shader_weights(&s, task, VEC4);
    if (task->norm) {
        shader_input(&s, "gains", &task->inputs[task->input_count - 1], depth, VEC4);
        shader_symbol(&s, "epsilon", task->norm->normalize.epsilon, true);
    }
    shader_team(&s, teams.lanes, teams.spread);
    shader_constant(&s, "FETCHES",
                    teams.run / (task->node->format.is_packed ? NIBBLES_PER_WORD : 1));
    shader_constant(&s, "QUADS", teams.run / 4);
    shader_constant(&s, "SHARED_LOADS", teams.is_shared * ceil_div(teams.run / 4, teams.spread));
    shader_constant(&s, "IS_NORMALIZED", task->norm != NULL);
    shader_constant(&s, "IS_GATED", is_gated);
    if (is_gated) shader_option(&s, "activation", op_info(task->node->product.activation)->name);
    shader_number(&s, "whole_mantissa", number_real(0x1p23), true);
    shader_constant(&s, "ROWS", teams.rows);
    shader_u32(&s, "zero", 0);
    shader_u32(&s, "blocks", blocks);
    shader_u32(&s, "blocks_per_batch", blocks_per_batch);
    shader_u32(&s, "col_quads", ceil_div(width, 4));
    shader_u32(&s, "rows_per_batch", rows_per_batch(task));
    shader_u32(&s, "depth", depth);
    shader_epilogue(&s, width, VEC4);
    s.dispatch.turns = depth / SHORTEST_RUN;
    return shader_dispatch(&s, teams.lanes * teams.spread,
                           blocks * ceil_div(cols, 4L * teams.spread));
}
