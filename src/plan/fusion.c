/* Joins maps and copies to the task before them, as its epilogue. This needs live strides: it works
 * through any views that merely renumber the elements that the task computes. */
#include "plan/schedule.h"

bool tasks_add(Tasks *tasks, const Task *task, size_t *out_producer) {
    Task *stored = arena_copy(tasks->scratch, task, sizeof *task);
    TRY(stored && LIST_PUSH(tasks->scratch, &tasks->list, stored));
    *out_producer = task->epilogue.result.storage->written_by = tasks->list.count;
    return true;
}

/* `tensor` goes through the elements of the task's result as they lie in memory. Makes it go
 * through them as the task computes them. */
static bool align(const Task *task, Tensor *tensor) {
    const Tensor *result = &task->epilogue.result;
    if (!tensor_is_whole_storage(result)) {
        int order[MAX_TENSOR_RANK];
        int inverse[MAX_TENSOR_RANK];
        tensor_memory_order(result, order);
        for (int i = 0; i < result->rank; i++)
            inverse[order[i]] = i;
        Tensor in_memory = tensor_permute(result, order);
        ONLY_IF(tensor_reshape(tensor, in_memory.sizes, in_memory.rank, tensor));
        *tensor = tensor_permute(tensor, inverse);
    }
    Matrix matrix;
    return task_width(task) == 0 || tensor_as_matrix(tensor, task_width(task), &matrix);
}

/* A dispatch cannot read the buffer that it writes, nor move past a write to one that it reads. */
static bool can_read_later(const Tensor *tensors, int count, size_t position,
                           const Storage *written) {
    for (int i = 0; i < count; i++) {
        const Storage *storage = tensors[i].storage;
        if (storage && (storage == written || storage->written_by > position)) return false;
    }
    return true;
}

typedef struct Map {
    Expression expression;
    const Operand *operands;
    int count;
    const Tensor *result;
    bool is_wide;
} Map;

static bool needs_64_bits(Emitter *e, const Map *map) {
    bool is_wide = tensor_is_wide(map->result);
    for (int i = 0; i < map->count; i++)
        is_wide |= tensor_is_wide(&map->operands[i].tensor);
    for (int i = 0; i < map->expression.count; i++)
        is_wide |= emitter_assume(e, map->expression.steps[i].is_wide) != 0;
    return is_wide;
}

/* Works out the task that does both. False if there is none; the expression is not joined yet. */
static bool join(const Task *task, const Map *map, int joined, Task *out_task,
                 uint8_t *out_numbers) {
    const Operand *link = &map->operands[joined];
    const Epilogue *before = &task->epilogue;
    /* Only the map kernel reports faults: in others, the components past a row's end hold anything.
     */
    ONLY_IF(!expression_can_fail(map->expression) && !map->is_wide && !task->is_wide);
    ONLY_IF(before->operand_count + map->count - 1 <= MAX_OPERANDS);
    ONLY_IF(before->expression.count + map->expression.count <= MAX_STEPS);
    ONLY_IF(can_read_later(task->inputs, task->input_count, link->producer, map->result->storage));
    ONLY_IF(can_read_later(before->operands, before->operand_count, link->producer,
                           map->result->storage));

    int order[MAX_TENSOR_RANK];
    tensor_memory_order(&link->tensor, order);
    Tensor in_memory = tensor_permute(&link->tensor, order);
    ONLY_IF(tensor_is_whole_storage(&in_memory));

    *out_task = *task;
    Epilogue *after = &out_task->epilogue;
    for (int i = 0; i < map->count; i++) {
        if (i == joined) continue;
        out_numbers[i] = (uint8_t)after->operand_count;
        Tensor *operand = &after->operands[after->operand_count++];
        *operand = tensor_permute(&map->operands[i].tensor, order);
        ONLY_IF(align(task, operand));
    }
    after->result = tensor_permute(map->result, order);
    return task_binding_count(out_task) <= GPU_MAX_STORAGE_BINDINGS &&
           align(task, &after->result) && task_writes_whole_words(out_task);
}

/* Sets `*out_producer` to 0 if no operand's task can take the map. The latest is tried first. */
static bool fuse(Tasks *tasks, const Map *map, Origins origins, size_t *out_producer) {
    static const uint8_t UNCHANGED[MAX_OPERANDS + 1] = {0, 1, 2, 3, 4, 5, 6, OPERAND_PRIMITIVE};
    *out_producer = 0;
    for (size_t below = SIZE_MAX;;) {
        int latest = -1;
        size_t producer = 0;
        for (int i = 0; i < map->count; i++)
            if (map->operands[i].producer < below && map->operands[i].producer > producer)
                producer = map->operands[latest = i].producer;
        if (latest < 0) return true;
        below = producer;

        const Task *task = tasks->list.items[producer - 1];
        Task both;
        uint8_t numbers[MAX_OPERANDS] = {0};
        if (!join(task, map, latest, &both, numbers)) continue;
        TRY(expression_inline(map->expression, numbers, latest, task->epilogue.expression,
                              UNCHANGED, tasks->scratch, &both.epilogue.expression));
        TRY(origins_add(&both.origins, origins, tasks->e->arena));
        tasks->list.items[producer - 1] = NULL;
        return tasks_add(tasks, &both, out_producer);
    }
}

static bool add_through_temporary(Tasks *tasks, const Map *map, Origins origins,
                                  size_t *out_producer) {
    const Tensor *result = map->result;
    Operand between = {0};
    DType dtype = dtype_widened(dtype_computed(tensor_dtype(result)), tensor_is_wide(result));
    TRY(emitter_temporary(tasks->e, dtype, result->sizes, result->rank, &between.tensor));
    TRY(tasks_add_map(tasks, map->expression, map->operands, map->count, &between.tensor, origins,
                      out_producer));
    return tasks_add_copy(tasks, &between, result, origins, out_producer);
}

bool tasks_add_map(Tasks *tasks, Expression expression, const Operand *operands, int count,
                   const Tensor *result, Origins origins, size_t *out_producer) {
    *out_producer = 0;
    if (tensor_count(result) == 0) return true;
    Map map = {expression, operands, count, result};
    map.is_wide = needs_64_bits(tasks->e, &map);
    for (int i = 0; i < count; i++)
        if (operands[i].tensor.storage == result->storage)
            return add_through_temporary(tasks, &map, origins, out_producer);

    TRY(fuse(tasks, &map, origins, out_producer));
    if (*out_producer) return true;

    int order[MAX_TENSOR_RANK];
    tensor_memory_order(result, order);
    Task task = {
        .epilogue = {expression, .operand_count = count, .result = tensor_permute(result, order)},
        .origins = origins,
        .is_wide = map.is_wide};
    for (int i = 0; i < count; i++)
        task.epilogue.operands[i] = tensor_permute(&operands[i].tensor, order);
    if (!task_writes_whole_words(&task))
        return add_through_temporary(tasks, &map, origins, out_producer);
    return tasks_add(tasks, &task, out_producer);
}

bool tasks_absorb(Tasks *tasks, Task *task, size_t producer) {
    const Task *before = producer ? tasks->list.items[producer - 1] : NULL;
    if (!before || task->is_wide ||
        !can_read_later(before->inputs, before->input_count, producer, NULL) ||
        !can_read_later(before->epilogue.operands, before->epilogue.operand_count, producer,
                        NULL) ||
        !task_absorb_norm(task, before))
        return true;
    tasks->list.items[producer - 1] = NULL;
    return origins_add(&task->origins, before->origins, tasks->e->arena);
}

bool tasks_add_copy(Tasks *tasks, const Operand *from, const Tensor *to, Origins origins,
                    size_t *out_producer) {
    *out_producer = 0;
    if (tensor_equal(&from->tensor, to)) return true;
    Expression expression = expression_copy(dtype_is_float(tensor_dtype(to)));
    return tasks_add_map(tasks, expression, from, 1, to, origins, out_producer);
}
