/* Products of a few rows: what a language model does for each token. */
#include "kernels/emitters.h"

enum { MAX_ROWS = 4, SHORTEST_RUN = 8, LONGEST_RUN = 32 };
enum {
    FEWEST_THREADS = 32,
    MAX_THREADS = 256,
    FEWEST_LANES = 8,
    MOST_LANES = 64,
    WIDEST_SPREAD = 16
};

static int64_t rows_per_batch(const Task *task) {
    const Tensor *shape = &task->shape;
    int batch_axes = task->inputs[1].rank - 2;
    return product_of(shape->sizes + batch_axes, shape->rank - 1 - batch_axes);
}

/* The most of the depth that a thread can take at once, within a group. */
static int longest_run(const Task *task) {
    int64_t group_size = task_group_size(task);
    int run = task->node->format.is_packed ? LONGEST_RUN : SHORTEST_RUN;
    while ((group_size ? group_size : tensor_width(&task->inputs[0])) % run)
        run /= 2;
    return run;
}

bool task_is_matvec(const Task *task) {
    const Node *node = task->node;
    return node && node->primitive == PRIM_MATMUL && node_is_float(node) &&
           (task->inputs[1].rank == 2 || node->format.experts) &&
           rows_per_batch(task) <= MAX_ROWS && tensor_width(&task->inputs[0]) > 0 &&
           longest_run(task) >= SHORTEST_RUN;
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
    Tensor *x = &task->inputs[0];
    TRY(task_is_matvec(task) && is_scaled_rms_norm(norm, tensor_width(x)));
    TRY(task_binding_count(task) < GPU_MAX_STORAGE_BINDINGS);
    TRY(tensor_is_whole_storage(x) && tensor_equal(x, &norm->epilogue.result));
    Tensor raw;
    TRY(tensor_reshape(&norm->inputs[0], x->sizes, x->rank, &raw));
    *x = raw;
    task->inputs[task->input_count++] = norm->epilogue.operands[0];
    task->norm = norm->node;
    return true;
}

typedef struct Teams {
    int lanes;
    int spread;
    int run;
    bool is_staged;
} Teams;

/* What matvec.wgsl declares: a padded part of the row for each team, and room to add up. */
static uint32_t staged_bytes(const Task *task, Teams teams) {
    int floats_per_quad = task->norm ? 5 : 4;
    int quads = teams.lanes * (teams.run / 4 + 1) + (teams.lanes + 1) * teams.spread;
    return (uint32_t)(quads * floats_per_quad + 4) * sizeof(float);
}

static Teams arrange(const Emitter *e, const Task *task) {
    int64_t depth = tensor_width(&task->inputs[0]);
    int64_t col_quads = ceil_div(tensor_width(&task->inputs[1]), 4);
    Teams teams = {.lanes = 1, .spread = FEWEST_THREADS, .run = longest_run(task)};
    if (avoids_barriers(e->profile, 64 * col_quads * depth)) return teams;

    /* Narrow results split the depth among more lanes, to fill the device. */
    int64_t filling = MAX(FEWEST_LANES, threads_to_fill(e->profile) / col_quads);
    teams.lanes = power_of_two_at_least(MIN(depth / teams.run, filling), MOST_LANES);
    teams.spread = MIN(MAX_THREADS / teams.lanes, MAX(WIDEST_SPREAD, FEWEST_THREADS / teams.lanes));
    teams.is_staged = true;
    while (staged_bytes(task, teams) > e->gpu->workgroup_bytes)
        teams.lanes /= 2;
    return teams;
}

bool emit_matvec(Emitter *e, const Task *task) {
    int64_t depth = tensor_width(&task->inputs[0]);
    int64_t cols = tensor_width(&task->inputs[1]);
    int64_t width = tensor_width(&task->shape);
    int64_t rows = tensor_count(&task->shape) / width;
    bool is_gated = task->node->product.is_gated;
    Teams teams = arrange(e, task);

    Shader s = shader_begin(e, task, "matvec");
    shader_input(&s, "left", &task->inputs[0], depth, FOUR_LANES);
    shader_weights(&s, task, FOUR_LANES);
    if (task->norm) {
        shader_input(&s, "gains", &task->inputs[task->input_count - 1], depth, FOUR_LANES);
        shader_symbol(&s, "epsilon", task->norm->normalize.epsilon, true);
    }
    shader_team(&s, teams.lanes, teams.spread);
    shader_constant(&s, "FETCHES",
                    teams.run / (task->node->format.is_packed ? NIBBLES_PER_WORD : 1));
    shader_constant(&s, "QUADS", teams.run / 4);
    shader_constant(&s, "STAGED_LOADS", teams.is_staged * ceil_div(teams.run / 4, teams.spread));
    shader_constant(&s, "IS_NORMALIZED", task->norm != NULL);
    shader_constant(&s, "IS_GATED", is_gated);
    if (is_gated) shader_option(&s, "activation", op_info(task->node->product.activation)->name);
    shader_number(&s, "whole_mantissa", number_real(0x1p23), true);
    shader_u32(&s, "rows", rows);
    shader_u32(&s, "col_quads", ceil_div(width, 4));
    shader_u32(&s, "rows_per_batch", rows_per_batch(task));
    shader_u32(&s, "depth", depth);
    shader_epilogue(&s, width, FOUR_LANES);
    s.dispatch.turns = depth / SHORTEST_RUN;
    return shader_dispatch(&s, teams.lanes * teams.spread,
                           rows * ceil_div(cols, 4L * teams.spread));
}
