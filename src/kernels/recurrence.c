/* The steps of an LSTM, a GRU or a plain RNN. A step needs all of the one before, so each is a
 * dispatch, unless the layer is narrow enough for one workgroup. */
#include "kernels/emitters.h"

enum { THREADS = 128, MOST_LANES = 32, WIDEST_IN_A_GROUP = 64, MOST_STEPS = 512, MOST_ROWS = 4 };

bool emit_recurrence(Emitter *e, const Task *task) {
    static const char *const CELLS[] = {"lstm", "gru", "tanh", "relu"};
    const Tensor *projected = &task->inputs[RECURRENT_INPUTS];
    int64_t length = projected->sizes[0];
    int64_t batch = projected->sizes[1];
    int64_t width = tensor_width(&task->shape);
    bool fits_group = width <= WIDEST_IN_A_GROUP;
    int lanes = fits_group ? THREADS / power_of_two_at_least(MAX(width, 4), THREADS)
                           : power_of_two_at_least(width / 8, MOST_LANES);
    int64_t steps = fits_group ? MOST_STEPS : 1;
    int64_t rows = fits_group || batch < MOST_ROWS ? 1 : MOST_ROWS;
    int64_t unit_groups = ceil_div(width, THREADS / lanes);

    Shader s = shader_begin(e, task, "recurrence");
    uint32_t part_word = shader_counter(&s, "part");
    shader_team(&s, lanes, 1);
    shader_option(&s, "cell", CELLS[task->node->cell]);
    shader_constant(&s, "GATES", tensor_width(projected) / width);
    shader_constant(&s, "ROWS", rows);
    shader_constant(&s, "STEPS", steps);
    shader_constant(&s, "QUADS", width > 4L * lanes ? 2 : 1); /* that a thread asks for at once */
    shader_input(&s, "projected", projected, tensor_width(projected), SCALAR);
    shader_input(&s, "weights", &task->inputs[RECURRENT_WEIGHTS], width, VEC4);
    shader_input(&s, "initial", &task->inputs[RECURRENT_STATE], width, SCALAR);
    if (task->node->cell == CELL_GRU)
        shader_input(&s, "bias", &task->inputs[RECURRENT_BIAS], width, SCALAR);
    shader_output(&s, "history", &task->epilogue.result, width, SCALAR);
    shader_u32(&s, "length", length);
    shader_u32(&s, "batch", batch);
    shader_u32(&s, "width", width);
    shader_u32(&s, "unit_groups", unit_groups);
    s.dispatch.turns = MIN(steps, length) * (2 + ceil_div(width, 4L * lanes));
    return shader_dispatch(&s, THREADS, unit_groups * ceil_div(batch, rows)) &&
           shader_repeat(&s, part_word, ceil_div(length, steps));
}
