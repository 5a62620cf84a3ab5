/* Maps, gathers, products and pools of 64-bit values. These are for being right, and not fast. */
#include "kernels/emitters.h"

enum { THREADS = 128 };

static Shader begin(Emitter *e, const Task *task, const char *mode) {
    Shader s = shader_begin(e, task, "wide_elements");
    shader_option(&s, "mode", mode);
    return s;
}

static bool dispatch_elements(Shader *s, int64_t width) {
    int64_t count = tensor_count(&s->task->epilogue.result);
    shader_u32(s, "count", count);
    shader_u32(s, "cols", width);
    shader_epilogue(s, width, SCALAR);
    shader_constant(s, "CAN_FAIL", s->reports_status);
    return shader_dispatch(s, THREADS, ceil_div(count, THREADS));
}

static bool emit_wide_map(Emitter *e, const Task *task) {
    Shader s = begin(e, task, "map");
    if (expression_can_fail(task->epilogue.expression)) shader_status(&s);
    return dispatch_elements(&s, map_width(&task->epilogue));
}

static bool emit_wide_gather(Emitter *e, const Task *task) {
    Shader s = begin(e, task, "gather");
    describe_gather(&s, WIDE_SCALAR, SCALAR);
    return dispatch_elements(&s, tensor_width(&task->shape));
}

static int64_t describe_taps(Shader *s, const Window *window) {
    int64_t taps = 1;
    for (int i = 0; window && i < SPATIAL_AXES; i++)
        taps = saturating_mul(taps, emitter_assume(s->e, window->kernel[i]));
    if (window) shader_window(s, window, &s->task->pool.image, &s->task->shape);
    shader_constant(s, "HAS_WINDOW", window != NULL);
    shader_u32(s, "taps", taps);
    return taps;
}

static bool emit_wide_product(Emitter *e, const Task *task) {
    const Node *node = task->node;
    bool is_convolution = node->primitive == PRIM_CONV;
    int64_t depth = tensor_width(&task->product.left);
    int64_t width = tensor_width(&task->shape);
    Shader s = begin(e, task, "product");
    shader_option(&s, "t", type_suffix(node_is_float(node), true));
    shader_constant(&s, "IS_TRANSPOSED", is_convolution && node->conv.is_transposed);
    int64_t taps = describe_taps(&s, is_convolution ? &node->conv.window : NULL);
    shader_input(&s, "left", &task->product.left, depth, WIDE_SCALAR);
    shader_input(&s, "right", &task->product.right, width, WIDE_SCALAR);
    shader_u32(&s, "depth", depth);
    shader_u32(&s, "rows_per_matrix", tensor_count(&task->shape) / width / task_matrices(task));
    s.dispatch.turns = saturating_mul(taps, depth + 1);
    return dispatch_elements(&s, width);
}

static bool emit_wide_pool(Emitter *e, const Task *task) {
    Shader s = shader_begin(e, task, "wide_elements");
    describe_pool(&s, WIDE_SCALAR);
    s.dispatch.turns = describe_taps(&s, &task->node->pool.window);
    return dispatch_elements(&s, tensor_width(&task->shape));
}

bool emit_wide(Emitter *e, const Task *task) {
    switch (task->node ? task->node->primitive : PRIM_MAP) {
    case PRIM_MAP: return emit_wide_map(e, task);
    case PRIM_GATHER: return emit_wide_gather(e, task);
    case PRIM_POOL: return emit_wide_pool(e, task);
    case PRIM_REDUCE:
    case PRIM_SCAN: return emit_scan(e, task);
    case PRIM_SCATTER: return emit_scatter(e, task);
    case PRIM_MATMUL:
    case PRIM_CONV:
        if (task->input_count == 2 && !task->node->format.is_packed)
            return emit_wide_product(e, task);
        break;
    default: break;
    }
    return FAIL(e->error, UNSUPPORTED, NO_FLOAT64);
}
