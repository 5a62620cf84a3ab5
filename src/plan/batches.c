/* Cuts the dispatches of a model's step, which take longer to start than to run. */
#include "plan/schedule.h"

enum { LARGEST_BATCHED_MAP = 1 << 16 }; /* `quotient`, in entry.wgsl, relies on it */

static void mark_reads(const Task *task) {
    for (int i = 0; i < task->input_count; i++)
        if (task->inputs[i].storage) task->inputs[i].storage->is_needed = true;
    for (int i = 0; i < task->epilogue.operand_count; i++)
        if (task->epilogue.operands[i].storage)
            task->epilogue.operands[i].storage->is_needed = true;
}

/* As what computes an index is, when the host has found the place itself. */
static bool is_idle(const Task *task) {
    const Storage *result = task->epilogue.result.storage;
    return !result->buffer && !result->is_needed &&
           !expression_can_fail(task->epilogue.expression) &&
           (!task->node || task->node->primitive == PRIM_SORT);
}

void drop_idle_tasks(Tasks *tasks) {
    Task **list = tasks->list.items;
    for (size_t i = tasks->list.count; i-- > 0;) {
        if (list[i] && is_idle(list[i])) list[i] = NULL;
        if (list[i]) mark_reads(list[i]);
    }
}

/* An output stays apart, so that a caller can skip it. */
static bool can_batch(const Emitter *e, const Task *task) {
    const Tensor *result = &task->epilogue.result;
    int64_t count = tensor_count(result);
    return !task->node && !task->is_wide && result->storage->buffer != e->status->buffer &&
           count > 0 && count <= LARGEST_BATCHED_MAP &&
           !expression_can_fail(task->epilogue.expression) &&
           !expression_has(task->epilogue.expression, OP_UNIFORM);
}

typedef struct Bindings {
    const Storage *storages[GPU_MAX_STORAGE_BINDINGS];
    bool is_written[GPU_MAX_STORAGE_BINDINGS];
    int count;
} Bindings;

/* Nothing may be both read and written. */
static bool bind_once(Bindings *b, const Storage *storage, bool is_written) {
    if (!storage) return true;
    for (int i = 0; i < b->count; i++)
        if (b->storages[i] == storage) return b->is_written[i] == is_written;
    ONLY_IF(b->count < GPU_MAX_STORAGE_BINDINGS);
    b->is_written[b->count] = is_written;
    b->storages[b->count++] = storage;
    return true;
}

static bool bind_map(Bindings *b, const Task *map) {
    for (int i = 0; i < map->epilogue.operand_count; i++)
        ONLY_IF(bind_once(b, map->epilogue.operands[i].storage, false));
    return bind_once(b, map->epilogue.result.storage, true);
}

/* Maps that write one storage could overlap, unless they are the parts of a concat. */
static bool writes_apart(const Batch *batch, const Task *map) {
    const Storage *result = map->epilogue.result.storage;
    for (int i = 0; i < batch->count && !result->is_in_parts; i++)
        ONLY_IF(batch->tasks[i]->epilogue.result.storage != result);
    return true;
}

Batch next_batch(const Tasks *tasks, size_t *at, bool joins_maps) {
    Batch batch = {0};
    Bindings bindings = {0};
    for (; *at < tasks->list.count && batch.count < MAX_BATCH; ++*at) {
        const Task *task = tasks->list.items[*at];
        if (!task) continue;
        bool fits = joins_maps && can_batch(tasks->e, task) && bind_map(&bindings, task) &&
                    writes_apart(&batch, task);
        if (batch.count > 0 && !fits) break;
        batch.tasks[batch.count++] = task;
        joins_maps = fits;
    }
    return batch;
}
