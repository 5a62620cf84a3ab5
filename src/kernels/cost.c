/* The least work that a task stands for, whatever its kernel spends on padding and rereading. */
#include "kernels/kernels.h"

enum { NORMALIZE_FLOPS = 5 }; /* for each element: two sums, a square, a shift and a scale */
enum { HALF_SPEEDUP = 4 };    /* of matrix units over plain arithmetic */
enum { WIDE_SLOWDOWN = 512 }; /* of arithmetic in 64 bits */
enum { FLOPS_PER_BYTE = 32 }; /* that a GPU can do in the time that it takes to move one */

static uint64_t bytes_of(const Tensor *tensor, int64_t most) {
    if (!tensor->storage) return 0;
    int64_t count = 1;
    for (int i = 0; i < tensor->rank; i++)
        if (tensor->strides[i]) count *= tensor->sizes[i];
    return dtype_bytes(tensor_dtype(tensor), MIN(count, most));
}

/* Of a cache, causal attention reads only what is filled. Its axes are [B, T, H, D]. */
static int64_t keys_seen(const Emitter *e, const Task *task) {
    int64_t keys = task->attention.keys.sizes[1];
    if (!task->node || task->node->primitive != PRIM_ATTENTION || !task->node->attention.is_causal)
        return keys;
    return MIN(keys, e->values[task->node->attention.position].integer + task->shape.sizes[1]);
}

static int64_t window_taps(const Emitter *e, const Window *window) {
    int64_t taps = 1;
    for (int i = 0; i < SPATIAL_AXES; i++)
        taps = saturating_mul(taps, e->values[window->kernel[i]].integer);
    return taps;
}

static uint64_t primitive_flops(const Emitter *e, const Task *task, int64_t keys) {
    const Node *node = task->node;
    uint64_t inputs = (uint64_t)tensor_count(&task->x);
    uint64_t results = (uint64_t)tensor_count(&task->shape);
    uint64_t depth = (uint64_t)tensor_width(&task->x);
    switch (node->primitive) {
    case PRIM_MATMUL: return 2 * inputs * (uint64_t)tensor_width(&task->product.right);
    case PRIM_CONV:
        return 2 * (uint64_t)product_of(task->product.right.sizes + 1, SPATIAL_AXES) *
               (node->conv.is_transposed ? inputs * (uint64_t)tensor_width(&task->shape)
                                         : results * depth);
    case PRIM_POOL:
        return (node->pool.mode == POOL_WEIGHTED ? 2 : 1) * results *
               (uint64_t)window_taps(e, &node->pool.window);
    case PRIM_ATTENTION: return 2 * (inputs + results) * (uint64_t)keys;
    case PRIM_DELTA_RULE:
        return (2 * inputs + 5 * (uint64_t)tensor_count(&task->inputs[DELTA_KEYS])) *
               (uint64_t)tensor_width(&task->shape);
    case PRIM_RECURRENCE: return 2 * inputs * (uint64_t)tensor_width(&task->shape);
    case PRIM_NORMALIZE: return NORMALIZE_FLOPS * inputs;
    case PRIM_REDUCE:
    case PRIM_SCAN: return inputs;
    default: return 0;
    }
}

static uint64_t primitive_bytes(const Task *task, int64_t keys) {
    Primitive primitive = task->node->primitive;
    int64_t most = primitive == PRIM_GATHER ? tensor_count(&task->shape) : INT64_MAX;
    uint64_t bytes = 0;
    for (int i = 0; i < task->input_count; i++) {
        Tensor input = task->inputs[i];
        if (primitive == PRIM_ATTENTION && (i == 1 || i == 2)) input.sizes[1] = keys;
        if (task->node->format.experts && i > 0 && i != task->node->format.experts)
            input.sizes[0] = MIN(input.sizes[0], task->product.left.sizes[0]);
        bytes += bytes_of(&input, most);
    }
    return bytes;
}

static Cost epilogue_cost(const Epilogue *epilogue) {
    Cost cost = {.bytes = bytes_of(&epilogue->result, INT64_MAX)};
    for (int i = 0; i < epilogue->operand_count; i++)
        cost.bytes += bytes_of(&epilogue->operands[i], INT64_MAX);
    for (int i = 0; i < epilogue->expression.count; i++) {
        const Step *step = &epilogue->expression.steps[i];
        if (step->is_float && step->op != OP_OPERAND && step->op != OP_SCALAR)
            cost.flops += (uint64_t)tensor_count(&epilogue->result);
    }
    return cost;
}

static Cost task_cost(const Emitter *e, const Task *task, int64_t keys) {
    Cost cost = epilogue_cost(&task->epilogue);
    if (!task->node) return cost;
    return (Cost){cost.flops + primitive_flops(e, task, keys),
                  cost.bytes + primitive_bytes(task, keys)};
}

static void add_cost(Emitter *e, const Task *task, size_t first) {
    Cost cost = task_cost(e, task, keys_seen(e, task));
    Cost most =
        task_cost(e, task, task->attention.keys.sizes[1]); /* a plan serves a full cache too */
    Dispatch *dispatch = &e->dispatches.items[first];
    dispatch->cost.flops += cost.flops;
    dispatch->cost.bytes += cost.bytes;
    if (task->is_wide) most.flops *= WIDE_SLOWDOWN;
    if (dispatch->is_in_halves) most.flops /= HALF_SPEEDUP;
    dispatch->work += most.flops + FLOPS_PER_BYTE * most.bytes;
    uint64_t further = FLOPS_PER_BYTE * cost.bytes;
    if (task->node && task->node->primitive == PRIM_RECURRENCE) /* its steps share the work */
        further = dispatch->work /= e->dispatches.count - first;
    for (size_t i = first + 1; i < e->dispatches.count; i++)
        e->dispatches.items[i].work = further;
}

static pteron_shape shape_of(const Tensor *tensor) {
    pteron_shape shape = {(uint32_t)MIN(tensor->rank, PTERON_MAX_RANK)};
    for (uint32_t i = 0; i < shape.rank; i++)
        shape.sizes[i] = tensor->strides[i] ? tensor->sizes[i] : MIN(tensor->sizes[i], 1);
    return shape;
}

static bool find_shapes(Emitter *e, const Task *task, pteron_dispatch_shapes *out_shapes) {
    const Epilogue *epilogue = &task->epilogue;
    size_t count = (size_t)task->input_count + (size_t)epilogue->operand_count;
    pteron_shape *inputs = ARENA_NEW(e->arena, pteron_shape, count);
    TRY(inputs);
    for (int i = 0; i < task->input_count; i++)
        inputs[i] = shape_of(&task->inputs[i]);
    for (int i = 0; i < epilogue->operand_count; i++)
        inputs[task->input_count + i] = shape_of(&epilogue->operands[i]);
    *out_shapes = (pteron_dispatch_shapes){inputs, count,
                                           shape_of(task->node ? &task->shape : &epilogue->result)};
    return true;
}

bool note_costs(Emitter *e, const Batch *batch, size_t first) {
    if (first == e->dispatches.count) return true;
    const Task *payer = batch->tasks[0];
    Cost shared = {.payer = payer->node ? payer->node->origins : payer->origins};
    TRY(find_shapes(e, payer, &shared.shapes));
    for (size_t i = first; i < e->dispatches.count; i++)
        e->dispatches.items[i].cost = shared;
    for (int i = 0; i < batch->count; i++)
        add_cost(e, batch->tasks[i], first);
    return true;
}
