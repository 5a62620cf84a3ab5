/* Kernels in which each thread works alone on a few elements of the result. */
#include "kernels/emitters.h"

enum { THREADS = 128 };

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
    return b ? greatest_common_divisor(b, a % b) : a;
}

static bool dispatch_quads(Shader *s, int64_t count, int64_t width) {
    int64_t quads_per_row = ceil_div(width, 4);
    int64_t quads = count / width * quads_per_row;
    shader_u32(s, "quads_per_row", quads_per_row);
    shader_u32(s, "quads", quads);
    shader_epilogue(s, width, VEC4);
    return shader_dispatch(s, THREADS, ceil_div(quads, THREADS));
}

/* A row is the longest run that every tensor steps through evenly, which with equal shapes is all.
 * It takes more axes if it must, to fill the words of the result. */
int64_t map_width(const Epilogue *epilogue) {
    int64_t width = tensor_count(&epilogue->result);
    for (int i = -1; i < epilogue->operand_count; i++) {
        Tensor runs = tensor_collapse(i < 0 ? &epilogue->result : &epilogue->operands[i]);
        width = greatest_common_divisor(width, tensor_width(&runs));
    }
    const Tensor *result = &epilogue->result;
    for (int axis = result->rank; axis > 0 && width % storage_run(result->storage); axis--)
        width = MAX(width, product_of(result->sizes + axis - 1, result->rank - axis + 1));
    return width;
}

bool emit_map(Emitter *e, const Task *task) {
    const Epilogue *epilogue = &task->epilogue;
    int64_t count = tensor_count(&epilogue->result);
    int64_t width = map_width(epilogue);
    Shader s = shader_begin(e, task, "map");
    shader_constant(&s, "IS_FLAT", width == count);
    shader_constant(&s, "CAN_FAIL", expression_can_fail(epilogue->expression));
    if (expression_can_fail(epilogue->expression)) shader_status(&s);
    return dispatch_quads(&s, count, width);
}

bool emit_maps(Emitter *e, const Batch *batch) {
    static const char *const PREFIXES[MAX_BATCH] = {"map0_", "map1_", "map2_",
                                                    "map3_", "map4_", "map5_"};
    Shader s = shader_begin(e, batch->tasks[0], "maps");
    s.batch = batch;
    int64_t groups = 0;
    for (int i = 0; i < batch->count; i++) {
        const Task *map = batch->tasks[i];
        int64_t width = map_width(&map->epilogue);
        int64_t quads = tensor_count(&map->epilogue.result) / width * ceil_div(width, 4);
        shader_u32(&s, shader_name(PREFIXES[i], "first_group").chars, groups);
        shader_u32(&s, shader_name(PREFIXES[i], "quads_per_row").chars, ceil_div(width, 4));
        shader_u32(&s, shader_name(PREFIXES[i], "quads").chars, quads);
        shader_expression(&s, PREFIXES[i], map, width, VEC4);
        TRY(origins_add(&s.dispatch.origins, map->origins, e->arena));
        groups += ceil_div(quads, THREADS);
    }
    shader_constant(&s, "MAPS", batch->count);
    return shader_dispatch(&s, THREADS, groups);
}

bool emit_gate(Emitter *e, const Task *task, const Tensor *halves) {
    int64_t width = tensor_width(&task->shape);
    Shader s = shader_begin(e, task, "gate");
    shader_option(&s, "activation", op_info(task->node->product.activation)->name);
    shader_input(&s, "halves", halves, 2 * width, VEC4);
    return dispatch_quads(&s, tensor_count(&task->shape), width);
}

void describe_gather(Shader *s, Vector source_vector, Vector index_vector) {
    const Task *task = s->task;
    const Tensor *shape = &task->shape;
    int axis = task->axis;
    int64_t width = tensor_width(shape);
    Tensor source = tensor_slice(&task->gather.source, axis, 0, 1, 1);
    source = tensor_broadcast(&source, shape->sizes, shape->rank);
    Tensor index = tensor_broadcast(&task->gather.index, shape->sizes, shape->rank);

    shader_input(s, "source", &source, width, source_vector);
    shader_input(s, "index", &index, width, index_vector);
    shader_fault(s, "bad_index", FAULT_INDEX);
    shader_u32(s, "size", task->gather.source.sizes[axis]);
    shader_u32(s, "stride", task->gather.source.strides[axis]);
}

bool emit_gather(Emitter *e, const Task *task) {
    int64_t width = tensor_width(&task->shape);
    Shader s = shader_begin(e, task, "gather");
    describe_gather(&s, SCALAR, VEC4);
    shader_u32(&s, "last_col", width - 1);
    return dispatch_quads(&s, tensor_count(&task->shape), width);
}

bool emit_search(Emitter *e, const Task *task) {
    const Tensor *sorted = &task->search.sorted;
    int64_t count = tensor_count(&task->shape);
    int64_t width = tensor_width(&task->shape);
    int64_t length = tensor_width(sorted);
    bool is_wide = tensor_is_wide(sorted) || tensor_is_wide(&task->search.values);
    Shader s = shader_begin(e, task, "search");
    shader_option(&s, "t", type_suffix(node_is_float(task->node->inputs[0]), is_wide));
    shader_option(&s, "precedes", task->node->counts_equal ? "le" : "lt");
    shader_constant(&s, "HAS_ROWS", sorted->rank > 1);
    shader_input(&s, "sorted", sorted, length, is_wide ? WIDE_SCALAR : SCALAR);
    shader_input(&s, "values", &task->search.values, width, is_wide ? WIDE_SCALAR : SCALAR);
    shader_u32(&s, "length", length);
    shader_u32(&s, "count", count);
    shader_u32(&s, "cols", width);
    shader_epilogue(&s, width, SCALAR);
    return shader_dispatch(&s, THREADS, ceil_div(count, THREADS));
}

void describe_pool(Shader *s, Vector vector) {
    static const char *const MODES[] = {"max",  "max_index",         "sum",
                                        "mean", "mean_with_padding", "weighted"};
    const Task *task = s->task;
    PoolMode mode = task->node->pool.mode;
    int64_t channels = tensor_width(&task->shape);
    shader_option(s, "mode", MODES[mode]);
    shader_constant(s, "IS_MAX", mode == POOL_MAX || mode == POOL_MAX_INDEX);
    shader_constant(s, "IS_MEAN", mode == POOL_MEAN || mode == POOL_MEAN_WITH_PADDING);
    shader_input(s, "image", &task->pool.image, channels, vector);
    if (mode == POOL_WEIGHTED) shader_input(s, "weights", &task->pool.weights, channels, vector);
}

bool emit_pool(Emitter *e, const Task *task) {
    static const char *const KERNEL_SIZES[] = {"KERNEL_Z", "KERNEL_Y", "KERNEL_X"};
    const Window *window = &task->node->pool.window;
    Shader s = shader_begin(e, task, "pool");
    describe_pool(&s, VEC4);
    int64_t taps = 1;
    for (int i = 0; i < SPATIAL_AXES; i++) {
        int64_t size = emitter_assume(e, window->kernel[i]);
        shader_constant(&s, KERNEL_SIZES[i], size);
        taps = saturating_mul(taps, size);
    }
    s.dispatch.turns = saturating_mul(taps, SPATIAL_AXES);
    shader_window(&s, window, &task->pool.image, &task->shape);
    return dispatch_quads(&s, tensor_count(&task->shape), tensor_width(&task->shape));
}
