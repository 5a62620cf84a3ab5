#include <string.h>

#include "kernels/emitters.h"

Task task_storing(const Node *node, const Tensor *result, Origins origins) {
    static const Step PRIMITIVE[2] = {{OP_OPERAND, false, {OPERAND_PRIMITIVE}},
                                      {OP_OPERAND, true, {OPERAND_PRIMITIVE}}};
    Expression expression = {(Step *)&PRIMITIVE[node_is_float(node)], 1};
    return (Task){node, .shape = *result, .epilogue = {expression, .result = *result},
                  .origins = origins, .is_wide = tensor_is_wide(result)};
}

int task_binding_count(const Task *task) {
    bool reports_status = task->node ? task->node->primitive == PRIM_GATHER ||
                                           task->node->primitive == PRIM_REGIONS ||
                                           task->node->format.experts
                                     : expression_can_fail(task->epilogue.expression);
    bool reads_own_pass =
        task->node && (task->node->primitive == PRIM_SORT || task->node->primitive == PRIM_FOURIER);
    return task->input_count + reports_status + reads_own_pass + task->epilogue.operand_count + 1;
}

int64_t task_width(const Task *task) {
    if (!task->node) return 0;
    if (task->node->primitive != PRIM_NORMALIZE) return tensor_width(&task->shape);
    int axes = task->node->normalize.axes;
    return product_of(task->shape.sizes + task->shape.rank - axes, axes);
}

static bool computes_vec4(const Task *task) {
    switch (task->node ? task->node->primitive : PRIM_MAP) {
    case PRIM_MAP:
    case PRIM_MATMUL:
    case PRIM_CONV:
    case PRIM_POOL:
    case PRIM_NORMALIZE:
    case PRIM_GATHER:
    case PRIM_ATTENTION: return true;
    default: return false;
    }
}

bool task_writes_runs(const Task *task, int count) {
    const Tensor *result = &task->epilogue.result;
    return computes_vec4(task) && !task->is_wide && task_width(task) % count == 0 &&
           tensor_has_vectors(result, tensor_count(result), count);
}

bool task_writes_whole_words(const Task *task) {
    int count = storage_run(task->epilogue.result.storage);
    return count == 1 || task_writes_runs(task, count);
}

int64_t task_matrices(const Task *task) {
    const Tensor *right = &task->product.right;
    return product_of(right->sizes, task->node->primitive == PRIM_CONV ? 1 : right->rank - 2);
}

int64_t task_group_size(const Task *task) {
    WeightFormat format = task->node->format;
    const Tensor *scales = &task->inputs[format.scales];
    int64_t groups = format.scales ? scales->sizes[scales->rank - 2] : 1;
    return groups > 1 || format.zero_points ? tensor_width(&task->product.left) / groups : 0;
}

void patch_apply(const Patch *patch, const Number *values, uint32_t *words) {
    Number number = values[patch->sym];
    float real = (float)number.real;
    const void *wide = patch->is_float ? (const void *)&number.real : &number.integer;
    if (patch->part)
        memcpy(&words[patch->word], (const char *)wide + sizeof *words * (size_t)(patch->part - 1),
               sizeof *words);
    else if (patch->is_float)
        memcpy(&words[patch->word], &real, sizeof real);
    else
        words[patch->word] =
            (uint32_t)patch->base + (uint32_t)number.integer * (uint32_t)patch->scale;
}

int64_t emitter_assume(Emitter *e, Sym sym) {
    int64_t value = e->values[sym].integer;
    if (!sym_is_constant(e->symbols, sym) && !e->is_assumed[sym]) {
        e->is_assumed[sym] = true;
        if (!LIST_PUSH(e->arena, &e->assumptions, (Assumption){sym, value}))
            error_set_out_of_memory(e->error);
    }
    return value;
}

Storage *emitter_storage(Emitter *e, DType dtype, int64_t count) {
    Storage storage = {.dtype = dtype, .count = count};
    return arena_copy(e->arena, &storage, sizeof storage);
}

bool emitter_temporary(Emitter *e, DType dtype, const int64_t *sizes, int rank,
                       Tensor *out_tensor) {
    *out_tensor =
        tensor_dense(emitter_storage(e, dtype, product_of(sizes, rank)), sizes, rank, NULL);
    return out_tensor->storage;
}

int task_rounds_inputs(const Emitter *e, const Task *task) {
    if (!task->node || !task->node->allows_half || task->is_wide || tensor_count(&task->shape) == 0)
        return 0;
    if (task->node->primitive == PRIM_ATTENTION) return attention_is_in_halves(e, task) ? 3 : 0;
    return !task_is_matvec(task) && product_is_in_halves(e, task);
}

bool emit_task(Emitter *e, const Task *task) {
    if (tensor_count(&task->epilogue.result) == 0) return true;
    if (task->is_wide) return emit_wide(e, task);
    switch (task->node ? task->node->primitive : PRIM_MAP) {
    case PRIM_MATMUL:
        if (task_is_matvec(task)) return emit_matvec(e, task);
        return task->node->product.is_gated ? emit_gated_matmul(e, task) : emit_matmul(e, task);
    case PRIM_CUTOFF: return emit_cutoff(e, task);
    case PRIM_SPANS: return emit_spans(e, task);
    case PRIM_CONV: return emit_matmul(e, task);
    case PRIM_POOL: return (tensor_is_wide(&task->pool.image) ? emit_wide : emit_pool)(e, task);
    case PRIM_REDUCE: return emit_reduce(e, task);
    case PRIM_NORMALIZE: return emit_normalize(e, task);
    case PRIM_SCAN: return emit_scan(e, task);
    case PRIM_DELTA_RULE: return emit_delta_rule(e, task);
    case PRIM_RECURRENCE: return emit_recurrence(e, task);
    case PRIM_FOURIER: return emit_fourier(e, task);
    case PRIM_SUPPRESS: return emit_suppression(e, task);
    case PRIM_REGIONS: return emit_regions(e, task);
    case PRIM_GATHER: return emit_gather(e, task);
    case PRIM_SORT: return emit_sort(e, task);
    case PRIM_SCATTER: return emit_scatter(e, task);
    case PRIM_SEARCH: return emit_search(e, task);
    case PRIM_ATTENTION: return emit_attention(e, task);
    default: return emit_map(e, task);
    }
}
