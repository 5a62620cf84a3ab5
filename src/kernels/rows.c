/* Kernels in which a team of threads goes along each row. */
#include <math.h>

#include "kernels/emitters.h"

enum { USUAL_THREADS = 256, COLUMN_SPREAD = 8, CONTIGUOUS_LANES = 32 };
enum { SHORTEST_PART = 2048, FEWEST_PARTS = 8 };

static int row_threads(const Emitter *e) {
    return e->gpu->most_threads < USUAL_THREADS ? USUAL_THREADS / 2 : USUAL_THREADS;
}

/* As many lanes as there is work for, but no more than it takes to fill the device. */
static int team_size(const Emitter *e, int64_t teams, int64_t steps, int fewest, int most) {
    int64_t filling = MAX(fewest, ceil_div(threads_to_fill(e->profile), teams));
    return power_of_two_at_least(MIN(steps, filling), most);
}

static Number identity_of(Op op, bool is_float) {
    switch (op) {
    case OP_MUL: return number_integer(1);
    case OP_LOGADDEXP:
    case OP_MAXIMUM: return number_real(is_float ? -INFINITY : (double)INT32_MIN);
    case OP_MINIMUM: return number_real(is_float ? INFINITY : (double)INT32_MAX);
    default: return number_integer(0);
    }
}

/* What identity.wgsl reads. */
static void describe_totals(Shader *s, Op op, bool is_float, int64_t length) {
    bool is_extreme = (op == OP_MAXIMUM || op == OP_MINIMUM) && length > 0;
    shader_combine(s, op, is_float);
    shader_constant(s, "IS_EXTREME", is_extreme);
    shader_constant(s, "IS_WIDE", s->task->is_wide);
    if (s->task->is_wide)
        shader_wide_symbol(s, "identity", op == OP_MUL ? SYM_ONE : SYM_ZERO, is_float);
    else if (!is_extreme)
        shader_number(s, "identity", identity_of(op, is_float), is_float);
}

/* With more than one part, the task's result has an axis more, with a total for each part. */
static bool emit_totals(Emitter *e, const Task *task, int64_t parts) {
    const Tensor *x = &task->x;
    int kept = x->rank - task->node->reduce.axes;
    int64_t length = product_of(x->sizes + kept, x->rank - kept);
    int64_t width = tensor_width(&task->shape);
    int64_t rows = tensor_count(&task->shape) / width;
    int64_t part_length = 4 * ceil_div(ceil_div(length, 4), parts);
    bool by_columns = parts == 1 && width > 1 && x->strides[kept - 1] == 1;
    int64_t slots_per_row = by_columns ? ceil_div(width, 4) : width;
    int64_t slots = rows * slots_per_row;

    Shader s = shader_begin(e, task, "reduce");
    int lanes;
    if (by_columns) {
        int order[MAX_TENSOR_RANK];
        for (int i = 0; i < x->rank; i++)
            order[i] = i + 1 == x->rank ? kept - 1 : i + (i >= kept - 1);
        Tensor columns_last = tensor_permute(x, order);
        shader_input(&s, "x", &columns_last, width, VEC4);
        lanes = team_size(e, slots, length / 4, 1, row_threads(e) / COLUMN_SPREAD);
    } else {
        shader_input(&s, "x", x, length, VEC4);
        lanes = team_size(e, slots, part_length / 4, CONTIGUOUS_LANES, row_threads(e));
    }
    shader_team(&s, lanes, by_columns ? COLUMN_SPREAD : 1);
    shader_constant(&s, "BY_COLUMNS", by_columns);

    describe_totals(&s, task->node->reduce.op, node_is_float(task->node), length);
    shader_u32(&s, "length", length);
    shader_u32(&s, "parts", parts);
    shader_u32(&s, "part_length", part_length);
    shader_u32(&s, "slots", slots);
    shader_u32(&s, "slots_per_row", slots_per_row);
    shader_epilogue(&s, width, by_columns ? VEC4 : SCALAR);
    s.dispatch.turns = (by_columns ? length : part_length / 4) / lanes;
    return shader_dispatch(&s, row_threads(e), ceil_div(slots, row_threads(e) / lanes));
}

/* A few long rows would leave the device idle, so they are cut into parts. */
static int64_t parts_to_fill(const Emitter *e, int64_t rows, int64_t length) {
    return MIN(length / SHORTEST_PART, 4 * threads_to_fill(e->profile) / row_threads(e) / rows);
}

bool emit_reduce(Emitter *e, const Task *task) {
    int64_t results = tensor_count(&task->shape);
    int64_t length = tensor_count(&task->x) / results;
    int64_t parts = parts_to_fill(e, results, length);
    if (parts < FEWEST_PARTS) return emit_totals(e, task, 1);

    Tensor shape = task->shape;
    shape.sizes[shape.rank++] = parts;
    Tensor totals;
    TRY(emitter_temporary(e, task->node->dtype, shape.sizes, shape.rank, &totals));
    Task first = task_storing(task->node, &totals, task->node->origins);
    first.x = task->x;

    Node along_parts = *task->node;
    along_parts.reduce.axes = 1;
    Task second = *task;
    second.node = &along_parts;
    second.x = totals;
    return emit_totals(e, &first, parts) && emit_totals(e, &second, 1);
}

/* Of a loop that finishes one element in each turn. A power loops over its exponent's bits. */
static int64_t epilogue_turns(const Epilogue *epilogue) {
    int64_t turns = 1;
    for (int i = 0; i < epilogue->expression.count; i++) {
        Op op = epilogue->expression.steps[i].op;
        if (op == OP_POW || op == OP_FMOD || op == OP_REMAINDER || op == OP_DIV_FLOOR) turns += 32;
    }
    return turns;
}

/* Either dispatch of normalize_parts.wgsl. `moments` is NULL for the one that delivers them. */
static bool emit_parts(Emitter *e, const Task *task, const Task *delivery, int64_t parts,
                       int spread, const Tensor *moments) {
    int64_t length = task_width(task);
    int64_t rows = tensor_count(&task->shape) / length;
    int64_t part_length = 4 * ceil_div(ceil_div(length, 4), parts);
    Shader s = shader_begin(e, delivery, "normalize_parts");
    shader_constant(&s, "HAS_MOMENTS", moments != NULL);
    shader_team(&s, row_threads(e) / spread, spread);
    shader_input(&s, "x", &task->x, length, VEC4);
    if (moments) shader_input(&s, "moments", moments, 4, VEC4);
    shader_symbol(&s, "epsilon", task->node->normalize.epsilon, true);
    shader_u32(&s, "length", length);
    shader_u32(&s, "rows", rows);
    shader_u32(&s, "parts", parts);
    shader_u32(&s, "part_length", part_length);
    shader_epilogue(&s, moments ? length : 4, VEC4);
    s.dispatch.turns =
        (2 + epilogue_turns(&task->epilogue)) * ceil_div(part_length * spread, 4L * row_threads(e));
    return shader_dispatch(&s, row_threads(e), rows / spread * parts);
}

/* How many rows, if they are interleaved in memory, it takes to fill a line of the cache. */
static int rows_to_a_line(const Task *task, int64_t rows) {
    enum { FLOATS_PER_LINE = 32 };
    Tensor runs = tensor_collapse(&task->x);
    int spread = 1;
    while (spread * tensor_width(&runs) < FLOATS_PER_LINE && spread < COLUMN_SPREAD &&
           rows % (2L * spread) == 0)
        spread *= 2;
    return spread;
}

static bool emit_normalize_in_parts(Emitter *e, const Task *task, int64_t rows, int64_t parts) {
    int spread = rows_to_a_line(task, rows);
    parts = MIN(parts * spread, row_threads(e));
    Tensor moments;
    TRY(emitter_temporary(e, DTYPE_F32, (int64_t[]){rows * parts, 4}, 2, &moments));
    Task measure = task_storing(task->node, &moments, task->node->origins);
    return emit_parts(e, task, &measure, parts, spread, NULL) &&
           emit_parts(e, task, task, parts, spread, &moments);
}

bool emit_normalize(Emitter *e, const Task *task) {
    static const char *const MODES[] = {"layer", "rms", "softmax", "safe_softmax", "log_softmax"};
    NormalizeMode mode = task->node->normalize.mode;
    int64_t length = task_width(task);
    int64_t rows = tensor_count(&task->shape) / length;
    int64_t parts = MIN(parts_to_fill(e, rows, length), row_threads(e));
    if (mode == NORMALIZE_LAYER && parts >= FEWEST_PARTS / 2 &&
        task_binding_count(task) < GPU_MAX_STORAGE_BINDINGS)
        return emit_normalize_in_parts(e, task, rows, parts);

    int lanes = team_size(e, rows, ceil_div(length, 4), CONTIGUOUS_LANES, row_threads(e));

    Shader s = shader_begin(e, task, "normalize");
    shader_option(&s, "mode", MODES[mode]);
    shader_constant(&s, "IS_SOFTMAX", mode >= NORMALIZE_SOFTMAX);
    shader_team(&s, lanes, 1);
    shader_input(&s, "x", &task->x, length, VEC4);
    shader_symbol(&s, "epsilon", task->node->normalize.epsilon, true);
    shader_u32(&s, "length", length);
    shader_u32(&s, "rows", rows);
    shader_epilogue(&s, length, VEC4);
    s.dispatch.turns = (2 + epilogue_turns(&task->epilogue)) * ceil_div(length, 4L * lanes);
    return shader_dispatch(&s, row_threads(e), ceil_div(rows, row_threads(e) / lanes));
}

bool emit_spans(Emitter *e, const Task *task) {
    int64_t length = tensor_width(&task->x);
    int64_t rows = tensor_count(&task->shape) / 4;
    int lanes = team_size(e, rows, ceil_div(length, 4), CONTIGUOUS_LANES, row_threads(e));
    Shader s = shader_begin(e, task, "spans");
    shader_team(&s, lanes, 1);
    shader_input(&s, "mask", &task->x, length, VEC4);
    shader_u32(&s, "length", length);
    shader_u32(&s, "rows", rows);
    shader_epilogue(&s, 4, VEC4);
    s.dispatch.turns = ceil_div(length, 4L * lanes);
    return shader_dispatch(&s, row_threads(e), ceil_div(rows, row_threads(e) / lanes));
}

/* It also serves a reduction in 64 bits, which keeps only the last total of each row. */
bool emit_scan(Emitter *e, const Task *task) {
    const Node *node = task->node;
    const Tensor *x = &task->x;
    bool is_total = node->primitive == PRIM_REDUCE;
    int axes = is_total ? node->reduce.axes : 1;
    int64_t length = product_of(x->sizes + x->rank - axes, axes);
    int64_t width = tensor_width(&task->shape);
    int threads = length > 4096 ? row_threads(e) : CONTIGUOUS_LANES;
    Shader s = shader_begin(e, task, "scan");
    describe_totals(&s, is_total ? node->reduce.op : node->scan_op, node_is_float(node), length);
    shader_constant(&s, "IS_TOTAL", is_total);
    shader_input(&s, "x", x, length, task->is_wide ? WIDE_SCALAR : SCALAR);
    shader_u32(&s, "length", length);
    shader_u32(&s, "cols", width);
    shader_u32(&s, "run_length", ceil_div(length, threads));
    shader_epilogue(&s, width, SCALAR);
    s.dispatch.turns = (1 + epilogue_turns(&task->epilogue)) * ceil_div(length, threads);
    return shader_dispatch(&s, threads, product_of(x->sizes, x->rank - axes));
}

bool emit_cutoff(Emitter *e, const Task *task) {
    int64_t length = tensor_count(&task->cutoff.values);
    Shader s = shader_begin(e, task, "cutoff");
    shader_input(&s, "values", &task->cutoff.values, length, VEC4);
    shader_input(&s, "weights", &task->cutoff.weights, length, VEC4);
    shader_symbol(&s, "goal", task->node->goal, false);
    shader_u32(&s, "length", length);
    shader_epilogue(&s, 1, SCALAR);
    s.dispatch.turns = length / row_threads(e);
    return shader_dispatch(&s, row_threads(e), 1);
}
