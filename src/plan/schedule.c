/* Gives each node a tensor at its live shape, and a task unless it is a view. */
#include "plan/schedule.h"
#include "base/shape_text.h"

#include <inttypes.h>
#include <string.h>

/* To a state or a variable, once all else in the stage has read it. */
typedef struct Write {
    Operand value;
    Tensor target;
    Origins origins;
} Write;

typedef struct Scheduler {
    Plan *plan;
    const PlanRequest *request;
    const Graph *g;
    Tasks *tasks;
    Emitter *e;
    Operand **known;  /* by node */
    Storage **states; /* by state */
    LIST(Write) writes;
} Scheduler;

static bool is_loading(const Scheduler *s) {
    return s->request->weights_to_load != NULL;
}

static bool is_last_stage(const Scheduler *s) {
    return !is_loading(s) && s->request->stage == s->g->last_stage;
}

/* A row-major tensor of the node's live shape, as yet without storage. */
static bool live_shape(Scheduler *s, const Node *node, Tensor *out_tensor) {
    int64_t sizes[MAX_RANK] = {0};
    int64_t reach = 1;
    for (int i = 0; i < node->shape.rank; i++) {
        sizes[i] = emitter_assume(s->e, node->shape.dims[i]);
        reach = saturating_mul(reach, sizes[i] < 0 ? MAX_ELEMENTS : MAX(sizes[i], 1));
    }
    *out_tensor = tensor_dense(NULL, sizes, node->shape.rank, NULL);
    return reach < MAX_ELEMENTS ||
           FAIL(s->e->error, UNSUPPORTED,
                "a tensor of shape %s has more than %" PRId64 " elements; use smaller inputs",
                shape_text(sizes, node->shape.rank).chars, MAX_ELEMENTS - 1);
}

static DType live_dtype(Scheduler *s, DType dtype, Sym is_wide) {
    return dtype_widened(dtype, emitter_assume(s->e, is_wide));
}

static DType computed_dtype(Scheduler *s, const Node *node) {
    return live_dtype(s, dtype_computed(node->dtype), node->is_wide);
}

/* Gives the tensor storage of its own: a temporary, unless the place has a buffer. */
static bool give_storage(Scheduler *s, Tensor *tensor, DType dtype, Place place) {
    TRY(tensor->storage = emitter_storage(s->e, dtype, tensor_count(tensor)));
    tensor->storage->buffer = place.buffer;
    tensor->storage->offset = place.offset;
    return true;
}

/* Lays a result out as its readers want, and otherwise as `like` is, which can be NULL. */
static bool new_result(Scheduler *s, const Node *node, const Tensor *like, Tensor *out_tensor) {
    TRY(live_shape(s, node, out_tensor));
    int rank = node->shape.rank;
    int order[MAX_TENSOR_RANK];
    tensor_memory_order(like ? like : out_tensor, order);
    int inner = placement_of(s->g, node)->inner_axis;
    if (rank > 1 && inner >= 0 && out_tensor->sizes[inner] > 1 && order[rank - 1] != inner)
        for (int i = 0; i < rank; i++)
            order[i] = i == rank - 1 ? inner : i + (i >= inner);
    *out_tensor = tensor_dense(NULL, out_tensor->sizes, rank, order);
    return give_storage(s, out_tensor, computed_dtype(s, node), (Place){0});
}

static bool state_tensor(Scheduler *s, uint32_t index, Tensor *out_tensor) {
    const Node *state = s->g->states.items[index].before;
    TRY(live_shape(s, state, out_tensor));
    if (!s->states[index]) {
        TRY(give_storage(s, out_tensor, weight_dtype(state),
                         (Place){s->request->states[index], 0}));
        s->states[index] = out_tensor->storage;
        s->states[index]->escapes = s->g->states.items[index].is_halved;
    }
    out_tensor->storage = s->states[index];
    return true;
}

static bool carried_tensor(Scheduler *s, const Node *node, Tensor *out_tensor) {
    Buffer **buffer = &s->request->carried[node->id];
    if (!*buffer) TRY(*buffer = workspace_add_buffer(s->request->workspace));
    return live_shape(s, node, out_tensor) &&
           give_storage(s, out_tensor, computed_dtype(s, node), (Place){*buffer, 0});
}

static bool weight_tensor(Scheduler *s, const Node *node, Tensor *out_tensor) {
    return live_shape(s, node, out_tensor) &&
           give_storage(s, out_tensor, weight_dtype(node), s->request->weights[node->id]);
}

/* An input is written again for each stage that reads it, which a loop would repeat. */
static bool is_carried_input(const Scheduler *s, const Node *node) {
    return node->primitive == PRIM_INPUT && node->is_carried && s->g->loops.count;
}

/* The tensor of a node that this plan does not compute. */
static bool find_existing(Scheduler *s, const Node *node, Operand *out) {
    if (placement_of(s->g, node)->is_weight && !is_loading(s))
        return weight_tensor(s, node, &out->tensor);
    if (is_carried_input(s, node) && node->stage != s->request->stage)
        return carried_tensor(s, node, &out->tensor);
    switch (node->primitive) {
    case PRIM_IOTA: return live_shape(s, node, &out->tensor);
    case PRIM_STATE:
        /* An earlier stage can still be followed by a refusal, which must find the state intact. */
        out->is_exclusive = is_last_stage(s);
        return state_tensor(s, node->index, &out->tensor);
    case PRIM_INPUT:
    case PRIM_CONSTANT:
        return live_shape(s, node, &out->tensor) &&
               give_storage(s, &out->tensor, live_dtype(s, node->dtype, node->is_wide),
                            (Place){0}) &&
               LIST_PUSH(s->e->arena, &s->plan->uploads, (Transfer){node, out->tensor.storage});
    default: return carried_tensor(s, node, &out->tensor);
    }
}

static bool remember(Scheduler *s, const Node *node, const Operand *operand) {
    s->known[node->id] = arena_copy(s->tasks->scratch, operand, sizeof *operand);
    return s->known[node->id];
}

static bool use(Scheduler *s, const Node *node, Operand *out) {
    *out = (Operand){0};
    if (!s->known[node->id]) TRY(find_existing(s, node, out) && remember(s, node, out));
    *out = *s->known[node->id];
    if (node->uses > 1) *out = (Operand){.tensor = out->tensor};
    return true;
}

static bool copy_to(Scheduler *s, const Operand *from, const Tensor *to, Origins origins) {
    size_t producer;
    return tasks_add_copy(s->tasks, from, to, origins, &producer);
}

/* A start that comes from data stays a parameter, so that a new position needs no new plan. */
static Tensor slice_of(Scheduler *s, const Tensor *tensor, Slice where, int64_t length) {
    int axis = where.axis;
    Sym start = where.start;
    if (!sym_entry(&s->g->symbols, start)->is_from_data || tensor->shift_stride)
        return tensor_slice(tensor, axis, emitter_assume(s->e, start), length, where.step);
    Tensor slice = tensor_slice(tensor, axis, 0, length, where.step);
    slice.shift = start;
    slice.shift_stride = tensor->strides[axis];
    return slice;
}

static bool reshape_by_copy(Scheduler *s, const Node *node, Operand *operand) {
    Operand from = *operand;
    Tensor *result = &operand->tensor;
    Tensor target;
    TRY(new_result(s, node, NULL, result));
    if (!tensor_reshape(result, from.tensor.sizes, from.tensor.rank, &target)) {
        *result = tensor_dense(result->storage, result->sizes, result->rank, NULL);
        target = tensor_dense(result->storage, from.tensor.sizes, from.tensor.rank, NULL);
    }
    operand->is_exclusive = true;
    return tasks_add_copy(s->tasks, &from, &target, node->origins, &operand->producer);
}

static bool schedule_view(Scheduler *s, const Node *node, Operand *out) {
    bool takes_second = node->primitive == PRIM_CHOOSE && !emitter_assume(s->e, node->condition);
    Tensor shape;
    TRY(use(s, node->inputs[takes_second], out) && live_shape(s, node, &shape));
    Tensor *tensor = &out->tensor;
    switch (node->primitive) {
    case PRIM_RESHAPE:
        return tensor_reshape(tensor, shape.sizes, shape.rank, tensor) ||
               reshape_by_copy(s, node, out);
    case PRIM_PERMUTE: *tensor = tensor_permute(tensor, node->order); break;
    case PRIM_EXPAND: *tensor = tensor_broadcast(tensor, shape.sizes, shape.rank); break;
    case PRIM_SLICE:
        *tensor = slice_of(s, tensor, node->slice, shape.sizes[node->slice.axis]);
        break;
    case PRIM_RESTRIDE: {
        int64_t unit = tensor_count(&shape) ? tensor->strides[0] : 0;
        tensor->rank = shape.rank;
        tensor->offset += unit * emitter_assume(s->e, node->restride.offset);
        for (int i = 0; i < shape.rank; i++) {
            tensor->sizes[i] = shape.sizes[i];
            tensor->strides[i] =
                shape.sizes[i] > 1 ? unit * emitter_assume(s->e, node->restride.strides[i]) : 0;
        }
        break;
    }
    default: break;
    }
    return true;
}

static bool schedule_map(Scheduler *s, const Node *node, Operand *out) {
    Operand operands[MAX_OPERANDS];
    Tensor shape;
    TRY(live_shape(s, node, &shape));
    const Operand *like = NULL;
    for (int i = 0; i < node->input_count; i++) {
        Operand *operand = &operands[i];
        TRY(use(s, node->inputs[i], operand));
        bool is_full = tensor_count(&operand->tensor) == tensor_count(&shape);
        if (is_full && (!like || operand->producer > like->producer)) like = operand;
        operand->tensor = tensor_broadcast(&operand->tensor, shape.sizes, shape.rank);
    }
    TRY(new_result(s, node, like ? &like->tensor : NULL, &out->tensor));
    out->is_exclusive = true;
    return tasks_add_map(s->tasks, node->expression, operands, node->input_count, &out->tensor,
                         node->origins, &out->producer);
}

/* Makes the tensor of a concat, and of those around it, before any of their parts are written. */
static bool place_concat(Scheduler *s, const Node *node, const Tensor *like) {
    if (s->known[node->id]) return true;
    Operand operand = {0};
    const Node *container = placement_of(s->g, node)->container;
    if (!container) {
        TRY(new_result(s, node, like, &operand.tensor));
        operand.tensor.storage->is_in_parts = true;
        return remember(s, node, &operand);
    }

    TRY(place_concat(s, container, like));
    int axis = container->axis;
    int64_t start = 0;
    for (int i = 0; container->inputs[i] != node; i++)
        start += emitter_assume(s->e, container->inputs[i]->shape.dims[axis]);
    int64_t length = emitter_assume(s->e, node->shape.dims[axis]);
    operand.tensor = tensor_slice(&s->known[container->id]->tensor, axis, start, length, 1);
    return remember(s, node, &operand);
}

static bool schedule_concat(Scheduler *s, const Node *node, Operand *out) {
    Operand largest = {0};
    Operand part;
    for (int i = 0; i < node->input_count; i++) {
        TRY(use(s, node->inputs[i], &part));
        if (i == 0 || tensor_count(&part.tensor) >= tensor_count(&largest.tensor)) largest = part;
    }
    TRY(place_concat(s, node, &largest.tensor));
    *out = *s->known[node->id];

    int64_t start = 0;
    for (int i = 0; i < node->input_count; i++) {
        TRY(use(s, node->inputs[i], &part));
        int64_t length = part.tensor.sizes[node->axis];
        Tensor target = tensor_slice(&out->tensor, node->axis, start, length, 1);
        TRY(copy_to(s, &part, &target, node->origins));
        start += length;
    }
    return true;
}

static bool can_overwrite(const Operand *operand) {
    int order[MAX_TENSOR_RANK];
    tensor_memory_order(&operand->tensor, order);
    Tensor in_memory = tensor_permute(&operand->tensor, order);
    return operand->is_exclusive && tensor_is_whole_storage(&in_memory);
}

/* The node's first input, or a copy of it if something else still needs it. */
static bool use_to_overwrite(Scheduler *s, const Node *node, Operand *out) {
    Operand base;
    TRY(use(s, node->inputs[0], &base));
    *out = (Operand){base.tensor, .is_exclusive = true};
    bool is_wide_enough = tensor_is_wide(&base.tensor) || !emitter_assume(s->e, node->is_wide);
    return (can_overwrite(&base) && is_wide_enough) ||
           (new_result(s, node, &base.tensor, &out->tensor) &&
            copy_to(s, &base, &out->tensor, node->origins));
}

static bool schedule_update(Scheduler *s, const Node *node, Slice where, Operand *out) {
    Operand part;
    TRY(use_to_overwrite(s, node, out) && use(s, node->inputs[1], &part));
    Tensor target = slice_of(s, &out->tensor, where, part.tensor.sizes[where.axis]);
    return copy_to(s, &part, &target, node->origins);
}

/* It writes only some elements, so it is no producer: nothing can be fused after it. */
static bool schedule_scatter(Scheduler *s, const Node *node, Operand *out) {
    if (emitter_assume(s->e, node->scatter.is_one_row))
        return schedule_update(s, node, (Slice){node->scatter.axis, node->scatter.row, 1}, out);
    TRY(use_to_overwrite(s, node, out));
    Task task = task_storing(node, &out->tensor, node->origins);
    for (int i = 1; i < node->input_count; i++) {
        Operand input;
        TRY(use(s, node->inputs[i], &input));
        task.inputs[task.input_count++] = input.tensor;
    }
    size_t producer;
    return tasks_add(s->tasks, &task, &producer);
}

/* Its result keeps the source's layout, so that an image stays channels last. */
static bool schedule_gather(Scheduler *s, const Node *node, Operand *out) {
    Operand source;
    Operand index;
    TRY(use(s, node->inputs[0], &source) && use(s, node->inputs[1], &index) &&
        new_result(s, node, &source.tensor, &out->tensor));
    out->is_exclusive = true;
    int order[MAX_TENSOR_RANK];
    tensor_memory_order(&out->tensor, order);
    Tensor result = tensor_permute(&out->tensor, order);
    Task task = task_storing(node, &result, node->origins);
    task.inputs[task.input_count++] = tensor_permute(&source.tensor, order);
    task.inputs[task.input_count++] = tensor_permute(&index.tensor, order);
    while (order[task.axis] != node->axis)
        task.axis++;
    return tasks_add(s->tasks, &task, &out->producer);
}

static bool schedule_kernel(Scheduler *s, const Node *node, Operand *out) {
    TRY(live_shape(s, node, &out->tensor) &&
        give_storage(s, &out->tensor, live_dtype(s, node->dtype, node->is_wide), (Place){0}));
    out->is_exclusive = true;
    Task task = task_storing(node, &out->tensor, node->origins);
    Operand input = {0};
    task.input_count = node->input_count;
    for (int i = node->input_count; i-- > 0;) {
        TRY(use(s, node->inputs[i], &input));
        task.inputs[i] = input.tensor;
    }
    TRY(tasks_absorb(s->tasks, &task, input.producer) &&
        tasks_add(s->tasks, &task, &out->producer));
    if (primitive_reads_its_result(node->primitive)) out->producer = 0;
    return true;
}

/* Gives `value` the next place in the results, unless it is empty. */
static bool add_download(Scheduler *s, const Node *node, const Node *value, uint32_t output,
                         Tensor *out_target) {
    Plan *plan = s->plan;
    TRY(live_shape(s, value, out_target));
    if (tensor_count(out_target) == 0) return true;
    Place place = {s->request->workspace->results,
                   round_up(plan->result_bytes, GPU_BINDING_ALIGNMENT)};
    Sym is_wide = node == value ? s->g->outputs.items[output].is_wide : node->is_wide;
    TRY(give_storage(s, out_target, live_dtype(s, dtype_computed(value->dtype), is_wide), place));
    plan->result_bytes = place.offset + storage_bytes(out_target->storage);
    return LIST_PUSH(s->e->arena, &plan->downloads, (Transfer){node, out_target->storage, output});
}

static bool download(Scheduler *s, const Node *value, const Tensor *target) {
    Operand operand;
    return !target->storage ||
           (use(s, value, &operand) && copy_to(s, &operand, target, value->origins));
}

static bool schedule_read(Scheduler *s, const Node *node) {
    Tensor target;
    return add_download(s, node, node->inputs[0], 0, &target) &&
           download(s, node->inputs[0], &target);
}

static bool schedule_assertion(Scheduler *s, const Node *node) {
    Operand check;
    TRY(use(s, node->inputs[0], &check));
    check.tensor.storage->is_asserted = true;
    return true;
}

/* No dispatch may read the results, so a concat is built there only if nothing reads it. */
static bool is_built_in_results(const Scheduler *s, const Node *node) {
    ONLY_IF(node->primitive == PRIM_CONCAT && placement_of(s->g, node)->is_run && node->uses == 1 &&
            node->stage == s->request->stage);
    for (int i = 0; i < node->input_count; i++)
        ONLY_IF(placement_of(s->g, node->inputs[i])->container != node);
    return true;
}

static bool place_outputs(Scheduler *s, Tensor *out_targets) {
    for (uint32_t i = 0; i < s->g->outputs.count; i++) {
        const Node *node = s->g->outputs.items[i].node;
        if (!node) continue;
        if (!add_download(s, node, node, i, &out_targets[i])) {
            graph_blame(s->g, node->origins, s->e->error);
            return false;
        }
        if (out_targets[i].storage && is_built_in_results(s, node))
            TRY(remember(s, node, &(Operand){.tensor = out_targets[i]}));
    }
    return true;
}

/* A value that is still a view of some buffer is set aside first, since states can swap. */
static bool write_at_end(Scheduler *s, const Node *node, const Tensor *target) {
    Write write = {.target = *target, .origins = node->origins};
    TRY(use(s, node, &write.value));
    Operand view = write.value;
    if (view.tensor.storage && view.tensor.storage->buffer && !tensor_equal(&view.tensor, target)) {
        write.value = (Operand){0};
        TRY(new_result(s, node, NULL, &write.value.tensor) &&
            copy_to(s, &view, &write.value.tensor, node->origins));
    }
    return LIST_PUSH(s->tasks->scratch, &s->writes, write);
}

static bool assign(Scheduler *s, const Node *node) {
    const Node *value = node->inputs[1];
    Operand variable;
    TRY(use(s, node->inputs[0], &variable));
    Tensor target = variable.tensor;
    if (target.rank)
        target = slice_of(s, &target, node->slice, emitter_assume(s->e, value->shape.dims[0]));
    return write_at_end(s, value, &target);
}

static bool carry(Scheduler *s, const Node *node) {
    Operand value;
    Tensor carried;
    return use(s, node, &value) && carried_tensor(s, node, &carried) &&
           LIST_PUSH(s->e->arena, &s->plan->carries, (Transfer){node, carried.storage}) &&
           copy_to(s, &value, &carried, node->origins);
}

static bool schedule_node(Scheduler *s, const Node *node) {
    Operand result = {0};
    switch (node->primitive) {
    case PRIM_INPUT: return !is_carried_input(s, node) || carry(s, node);
    case PRIM_VARIABLE:
    case PRIM_CONSTANT:
    case PRIM_STATE:
    case PRIM_IOTA: return true; /* these are found when they are used */
    case PRIM_ASSIGN: return assign(s, node);
    case PRIM_READ: return schedule_read(s, node);
    case PRIM_ASSERT: return schedule_assertion(s, node);
    case PRIM_MAP: TRY(schedule_map(s, node, &result)); break;
    case PRIM_CONCAT: TRY(schedule_concat(s, node, &result)); break;
    case PRIM_GATHER: TRY(schedule_gather(s, node, &result)); break;
    case PRIM_SCATTER: TRY(schedule_scatter(s, node, &result)); break;
    case PRIM_UPDATE: TRY(schedule_update(s, node, node->slice, &result)); break;
    default:
        TRY((primitive_is_view(node->primitive) ? schedule_view : schedule_kernel)(s, node,
                                                                                   &result));
        break;
    }
    TRY(remember(s, node, &result));
    return !node->is_carried || is_loading(s) || carry(s, node);
}

static bool schedule_or_blame(Scheduler *s, const Node *node) {
    if (schedule_node(s, node)) return true;
    graph_blame(s->g, node->origins, s->e->error);
    return false;
}

static bool write_states(Scheduler *s) {
    for (uint32_t i = 0; i < s->g->states.count; i++) {
        Tensor target;
        TRY(state_tensor(s, i, &target) && write_at_end(s, s->g->states.items[i].after, &target));
    }
    return true;
}

static bool finish_writes(Scheduler *s) {
    for (size_t i = 0; i < s->writes.count; i++) {
        const Write *write = &s->writes.items[i];
        TRY(copy_to(s, &write->value, &write->target, write->origins));
    }
    return true;
}

static bool schedule_stage(Scheduler *s) {
    const Graph *g = s->g;
    Tensor *outputs = ARENA_NEW(s->tasks->scratch, Tensor, g->outputs.count);
    TRY(outputs && (!is_last_stage(s) || place_outputs(s, outputs)));
    for (size_t i = 0; i < g->nodes.count; i++) {
        const Node *node = g->nodes.items[i];
        if (placement_of(s->g, node)->is_run && node->stage == s->request->stage &&
            emitter_assume(s->e, node->guard))
            TRY(schedule_or_blame(s, node));
    }
    if (!is_last_stage(s)) return finish_writes(s);
    for (uint32_t i = 0; i < g->outputs.count; i++)
        TRY(download(s, g->outputs.items[i].node, &outputs[i]));
    return write_states(s) && finish_writes(s);
}

static bool schedule_weights(Scheduler *s) {
    const Graph *g = s->g;
    const PlanRequest *request = s->request;
    bool *is_needed = ARENA_NEW(s->tasks->scratch, bool, g->nodes.count);
    TRY(is_needed);
    for (size_t i = 0; i < request->weight_count; i++)
        is_needed[request->weights_to_load[i]->id] = true;
    for (size_t i = g->nodes.count; i-- > 0;)
        for (int k = 0; is_needed[i] && k < g->nodes.items[i]->input_count; k++)
            is_needed[g->nodes.items[i]->inputs[k]->id] = true;

    size_t next = 0; /* they are in the graph's order */
    for (size_t i = 0; i < g->nodes.count && next < request->weight_count; i++) {
        const Node *node = g->nodes.items[i];
        if (is_needed[i]) TRY(schedule_or_blame(s, node));
        if (node != request->weights_to_load[next]) continue;
        Operand value;
        Tensor target;
        TRY(use(s, node, &value) && weight_tensor(s, node, &target) &&
            copy_to(s, &value, &target, node->origins));
        next++;
    }
    return true;
}

bool schedule(Plan *plan, const PlanRequest *request, Tasks *tasks) {
    const Graph *g = request->graph;
    Scheduler s = {plan,
                   request,
                   g,
                   tasks,
                   tasks->e,
                   ARENA_NEW(tasks->scratch, Operand *, g->nodes.count),
                   ARENA_NEW(tasks->scratch, Storage *, g->states.count)};
    TRY(s.known && s.states);
    return is_loading(&s) ? schedule_weights(&s) : schedule_stage(&s);
}
