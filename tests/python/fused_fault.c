/* Linked with --wrap=emit_task, this spoils a tanh only where it is fused into another kernel. */
#include "kernels/kernels.h"

bool __real_emit_task(Emitter *e, const Task *task);
/* NOLINTNEXTLINE(misc-use-internal-linkage): the linker calls it */
bool __wrap_emit_task(Emitter *e, const Task *task);

bool __wrap_emit_task(Emitter *e, const Task *task) {
    Expression expression = task->epilogue.expression;
    for (int i = 0; task->node && i < expression.count; i++)
        if (expression.steps[i].op == OP_TANH) expression.steps[i].op = OP_SIN;
    return __real_emit_task(e, task);
}
