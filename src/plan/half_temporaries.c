/* Holds a temporary in halves if matrix units would round it to them anyway. It then takes half the
 * time to write and to read, and they take it as it is. */
#include "plan/schedule.h"

static bool is_float_temporary(const Storage *storage) {
    return storage && !storage->buffer && storage->dtype == DTYPE_F32 && storage->written_by;
}

static void rule_out(Storage *storage) {
    if (storage) storage->spills = false;
}

/* Spills go by whole quads, and a product fetches its weights with no regard for them. */
static void rule_out_unfit(const Task *task) {
    Storage *result = task->epilogue.result.storage;
    if (result->spills && !task_writes_runs(task, 4)) rule_out(result);
    for (int k = 1; task->node && node_is_product(task->node) && k < task->input_count; k++)
        rule_out(task->inputs[k].storage);
}

static void rule_out_exact_reads(const Emitter *e, const Task *task) {
    for (int k = task_rounds_inputs(e, task); k < task->input_count; k++)
        rule_out(task->inputs[k].storage);
    for (int k = 0; k < task->epilogue.operand_count; k++)
        rule_out(task->epilogue.operands[k].storage);
}

static void settle(Storage *storage) {
    if (storage && storage->spills) storage->dtype = DTYPE_F16;
}

void choose_halves(const Tasks *tasks, bool for_all_readers) {
    Task *const *list = tasks->list.items;
    for (size_t i = 0; i < tasks->list.count; i++)
        for (int k = list[i] ? task_rounds_inputs(tasks->e, list[i]) : 0; k-- > 0;)
            if (is_float_temporary(list[i]->inputs[k].storage))
                list[i]->inputs[k].storage->spills = true;

    for (size_t i = 0; i < tasks->list.count; i++) {
        if (!list[i]) continue;
        rule_out_unfit(list[i]);
        if (!for_all_readers) rule_out_exact_reads(tasks->e, list[i]);
    }
    for (size_t i = 0; i < tasks->list.count; i++)
        if (list[i]) settle(list[i]->epilogue.result.storage);
}
