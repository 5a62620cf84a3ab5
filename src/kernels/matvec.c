/* Products of a few rows with 4-bit weights: what a language model does for each token. */
#include "kernels/shader.h"

enum { MAX_ROWS = 4, NIBBLES_PER_WORD = 8, MAX_WORDS = 4, GAINS = 3 };
enum { FEWEST_THREADS = 32, MAX_THREADS = 256, FEWEST_LANES = 8, WIDEST_SPREAD = 8 };

static int64_t group_size(const Task *task) {
    return tensor_width(&task->inputs[0]) / task->inputs[2].sizes[0];
}

bool task_is_matvec(const Task *task) {
    return task->node && task->node->primitive == PRIM_MATMUL_Q4 &&
           tensor_count(&task->shape) <= MAX_ROWS * tensor_width(&task->shape) &&
           group_size(task) % NIBBLES_PER_WORD == 0;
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
    TRY(tensor_is_whole_storage(x) && tensor_equal(x, &norm->epilogue.result));
    Tensor raw;
    TRY(tensor_reshape(&norm->inputs[0], x->sizes, x->rank, &raw));
    *x = raw;
    task->inputs[GAINS] = norm->epilogue.operands[0];
    task->input_count = GAINS + 1;
    task->norm = norm->node;
    return true;
}

bool emit_matvec(Emitter *e, const Task *task) {
    int64_t depth = tensor_width(&task->inputs[0]);
    int64_t cols = tensor_width(&task->shape);
    int64_t rows = tensor_count(&task->shape) / cols;
    int64_t col_quads = ceil_div(cols, 4);
    int64_t words_per_group = group_size(task) / NIBBLES_PER_WORD;
    int words = MAX_WORDS;
    while (words_per_group % words)
        words /= 2;

    /* Narrow results split the depth among more lanes, to fill the device. */
    int64_t filling = MAX(FEWEST_LANES, threads_to_fill(e->gpu) / col_quads);
    int lanes = power_of_two_above(MIN(depth / NIBBLES_PER_WORD / words, filling), MAX_THREADS / 2);
    if (avoids_barriers(e->gpu, 16 * cols * depth)) lanes = 1;
    int spread = MAX(FEWEST_THREADS / lanes, MIN(MAX_THREADS / lanes, WIDEST_SPREAD));
    int threads = lanes * spread;

    Shader s = shader_begin(e, task, "matvec_q4");
    shader_input(&s, "left", &task->inputs[0], depth, FOUR_LANES);
    shader_input(&s, "right", &task->inputs[1], cols, FOUR_LANES);
    shader_input(&s, "scales", &task->inputs[2], cols, FOUR_LANES);
    if (task->norm) {
        shader_constant(&s, "IS_NORMALIZED", true);
        shader_input(&s, "gains", &task->inputs[GAINS], depth, FOUR_LANES);
        shader_symbol(&s, "epsilon", task->norm->normalize.epsilon, true);
    }
    shader_team(&s, lanes, spread);
    shader_constant(&s, "WORDS", words);
    shader_number(&s, "whole_mantissa", number_real(0x1p23), true);
    shader_u32(&s, "rows", rows);
    shader_u32(&s, "col_quads", col_quads);
    shader_u32(&s, "words", depth / NIBBLES_PER_WORD);
    shader_u32(&s, "words_per_group", words_per_group);
    shader_epilogue(&s, cols, FOUR_LANES);
    s.dispatch.sizes[0] = 1;
    s.dispatch.sizes[1] = rows;
    s.dispatch.sizes[2] = cols;
    s.dispatch.sizes[3] = depth;
    return shader_dispatch(&s, threads, rows * ceil_div(col_quads, spread));
}
