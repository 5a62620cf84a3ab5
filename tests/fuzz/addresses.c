/* Shaders run without bounds checks, so every task is checked here on its way to its kernel. The
 * linker sends the planner's calls of emit_task this way. */
#include "kernels/kernels.h"
#include "require.h"

bool __real_emit_task(Emitter *e, const Task *task);

static void check_within_storage(const Emitter *e, const Tensor *tensor) {
    for (int i = 0; i < tensor->rank; i++)
        REQUIRE(tensor->sizes[i] >= 0);
    if (!tensor->storage || tensor_count(tensor) == 0) return;
    int64_t shift = saturating_mul(e->values[tensor->shift].integer, tensor->shift_stride);
    int64_t lowest = saturating_add(tensor->offset, shift);
    int64_t highest = lowest;
    for (int i = 0; i < tensor->rank; i++) {
        int64_t reach = saturating_mul(tensor->sizes[i] - 1, tensor->strides[i]);
        lowest = saturating_add(lowest, MIN(reach, 0));
        highest = saturating_add(highest, MAX(reach, 0));
    }
    REQUIRE(lowest >= 0 && highest < tensor->storage->count);
}

/* NOLINTNEXTLINE(misc-use-internal-linkage): only the linker names it */
bool __wrap_emit_task(Emitter *e, const Task *task) {
    const Epilogue *epilogue = &task->epilogue;
    check_within_storage(e, &epilogue->result);
    for (int i = 0; i < task->input_count; i++)
        check_within_storage(e, &task->inputs[i]);
    for (int i = 0; i < epilogue->operand_count; i++) {
        check_within_storage(e, &epilogue->operands[i]);
        REQUIRE(tensor_count(&epilogue->operands[i]) == tensor_count(&epilogue->result));
    }
    REQUIRE(!task->node || tensor_count(&task->shape) == tensor_count(&epilogue->result));
    return __real_emit_task(e, task);
}
