/* The recurrence of linear attention, in one dispatch for any number of tokens. */
#include "kernels/emitters.h"

enum { THREADS = 128, MOST_LANES = 32 };

bool emit_delta_rule(Emitter *e, const Task *task) {
    const Tensor *keys = &task->inputs[DELTA_KEYS];
    int64_t length = keys->sizes[2];
    int64_t depth = tensor_width(keys);
    int64_t width = tensor_width(&task->shape);
    int64_t sharers = task->inputs[DELTA_QUERIES].sizes[1] / keys->sizes[1];
    int64_t slots = product_of(keys->sizes, 2) * ceil_div(width, 4);
    int lanes = power_of_two_at_least(ceil_div(depth, 4), MOST_LANES);

    Shader s = shader_begin(e, task, "delta_rule");
    shader_team(&s, lanes, 1);
    shader_constant(&s, "QUADS", ceil_div(depth, 4L * lanes));
    shader_input(&s, "queries", &task->inputs[DELTA_QUERIES], depth, VEC4);
    shader_input(&s, "keys", keys, depth, VEC4);
    shader_input(&s, "values", &task->inputs[DELTA_VALUES], width, VEC4);
    shader_input(&s, "decays", &task->inputs[DELTA_DECAYS], depth, VEC4);
    shader_input(&s, "rates", &task->inputs[DELTA_RATES], 1, SCALAR);
    shader_input(&s, "initial", &task->inputs[DELTA_STATE], width, VEC4);
    shader_u32(&s, "length", length);
    shader_u32(&s, "depth", depth);
    shader_u32(&s, "sharers", sharers);
    shader_u32(&s, "col_quads", ceil_div(width, 4));
    shader_u32(&s, "slots", slots);
    shader_epilogue(&s, width, VEC4);
    s.dispatch.turns = length * (2 + sharers);
    return shader_dispatch(&s, THREADS, ceil_div(slots, THREADS / lanes));
}
