/* Kernels in which the data says where each element goes. */
#include "kernels/emitters.h"

enum { THREADS = 128, FIRST_SPAN = 32 };

/* `halves` is the result of the pass before, or NULL. */
static bool emit_sort_pass(Emitter *e, const Task *task, const Tensor *halves, int64_t span) {
    int64_t count = tensor_count(&task->shape);
    int64_t length = tensor_width(&task->shape);
    Shader s = shader_begin(e, task, "sort");
    shader_constant(&s, "IS_FIRST", !halves);
    bool is_wide = tensor_is_wide(&task->x);
    shader_constant(&s, "IS_WIDE", is_wide);
    shader_option(&s, "t", type_suffix(node_is_float(task->node->inputs[0]), is_wide));
    shader_constant(&s, "IS_DESCENDING", task->node->is_descending);
    shader_input(&s, "x", &task->x, length, is_wide ? WIDE_SCALAR : SCALAR);
    if (halves) shader_input(&s, "halves", halves, length, SCALAR);
    shader_u32(&s, "count", count);
    shader_u32(&s, "length", length);
    shader_u32(&s, "span", span);
    shader_epilogue(&s, length, SCALAR);
    return shader_dispatch(&s, THREADS, ceil_div(count, THREADS));
}

bool emit_sort(Emitter *e, const Task *task) {
    Tensor sorted = task->shape;
    const Tensor *halves = NULL;
    int64_t span = FIRST_SPAN;
    for (; span < tensor_width(&sorted); span *= 2) {
        Tensor merged = sorted;
        TRY(merged.storage = emitter_storage(e, DTYPE_I32, tensor_count(&merged)));
        Task pass = task_storing(task->node, &merged, task->origins);
        pass.x = task->x;
        TRY(emit_sort_pass(e, &pass, halves, span));
        sorted = merged;
        halves = &sorted;
    }
    return emit_sort_pass(e, task, halves, span);
}

/* The start of `tensor`, in the shape of `like`, standing still along `axis`. */
static Tensor held_still(const Tensor *tensor, const Tensor *like, int axis) {
    Tensor still = *tensor;
    for (int i = 0; i < like->rank; i++) {
        if (i == axis || tensor->sizes[i] == 1) still.strides[i] = 0;
        still.sizes[i] = like->sizes[i];
    }
    return still;
}

bool emit_scatter(Emitter *e, const Task *task) {
    static const char *const NAMES[][2] = {
        {"values", "values_step"}, {"index", "index_step"}, {"order", "order_step"}};
    const Tensor *values = &task->scatter.values;
    const Tensor *result = &task->epilogue.result;
    int axis = task->node->scatter.axis;
    int64_t count = tensor_count(values);
    int64_t width = tensor_width(values);
    if (count == 0) return true;

    Shader s = shader_begin(e, task, "scatter");
    Vector vector = task->is_wide ? WIDE_SCALAR : SCALAR;
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        Tensor input = held_still(&task->inputs[i], values, axis);
        shader_input(&s, NAMES[i][0], &input, width, i == 0 ? vector : SCALAR);
        shader_u32(&s, NAMES[i][1], task->inputs[i].strides[axis]);
    }
    Tensor target = held_still(result, values, axis);
    shader_output(&s, "result", &target, width, vector);
    shader_u32(&s, "result_step", result->strides[axis]);
    shader_fault(&s, "bad_index", FAULT_INDEX);

    bool is_float = node_is_float(task->node);
    shader_combine(&s, task->node->scatter.op, is_float);
    shader_option(&s, "type", value_type(is_float, task->is_wide));
    shader_option(&s, "element", task->is_wide ? "xy" : "x");
    shader_constant(&s, "REPLACES", task->node->scatter.op == SCATTER_REPLACE);
    shader_u32(&s, "count", count);
    shader_u32(&s, "cols", width);
    shader_u32(&s, "inner", product_of(values->sizes + axis + 1, values->rank - axis - 1));
    shader_u32(&s, "length", values->sizes[axis]);
    shader_u32(&s, "size", result->sizes[axis]);
    s.dispatch.turns = task->node->scatter.op == SCATTER_REPLACE ? 0 : values->sizes[axis];
    return shader_dispatch(&s, THREADS, ceil_div(count, THREADS));
}
