#include "graph/expression.h"

#include <string.h>

#include "base/error.h"

const OpInfo *op_info(Op op) {
    static const OpInfo OPS[OP_COUNT] = {[OP_OPERAND] = {"operand", 0, OP_TYPE_SAME},
                                         [OP_SCALAR] = {"scalar", 0, OP_TYPE_SAME},
#define X(NAME, name, arity, type) [OP_##NAME] = {#name, arity, OP_TYPE_##type},
                                         ELEMENTWISE_OPS(X)
#undef X
    };
    return &OPS[op];
}

bool expression_has(Expression expression, Op op) {
    for (int i = 0; i < expression.count; i++)
        if (expression.steps[i].op == op) return true;
    return false;
}

static bool same_step(const Step *a, const Step *b) {
    return a->op == b->op && a->is_float == b->is_float && a->scalar == b->scalar &&
           a->is_wide == b->is_wide && memcmp(a->arguments, b->arguments, sizeof a->arguments) == 0;
}

/* Appends `source`, and returns the step that holds its result. */
static uint8_t append(Expression *target, Expression source, const uint8_t *operand_map,
                      int replaced, uint8_t replacement) {
    uint8_t moved[MAX_STEPS] = {0};
    uint8_t result = 0;
    for (int i = 0; i < source.count; i++) {
        Step step = source.steps[i];
        if (step.op == OP_OPERAND && step.arguments[0] == replaced) {
            result = moved[i] = replacement;
            continue;
        }
        if (step.op == OP_OPERAND) step.arguments[0] = operand_map[step.arguments[0]];
        for (int k = 0; k < op_info(step.op)->arity; k++)
            step.arguments[k] = moved[step.arguments[k]];

        /* Scalars that merely happen to be equal stay apart, so that layers share a pipeline. */
        int at = step.op == OP_SCALAR ? target->count : 0;
        while (at < target->count && !same_step(&target->steps[at], &step))
            at++;
        if (at == target->count) target->steps[target->count++] = step;
        result = moved[i] = (uint8_t)at;
    }
    return result;
}

bool expression_inline(Expression outer, const uint8_t *outer_map, int replaced, Expression inner,
                       const uint8_t *inner_map, Arena *arena, Expression *out_expression) {
    Expression joined = {.steps = ARENA_NEW(arena, Step, (size_t)(outer.count + inner.count))};
    TRY(joined.steps);
    uint8_t value = append(&joined, inner, inner_map, -1, 0);
    joined.count = append(&joined, outer, outer_map, replaced, value) + 1;
    *out_expression = joined;
    return true;
}

Expression expression_copy(bool is_float) {
    static const Step COPY[2] = {{OP_OPERAND, false}, {OP_OPERAND, true}};
    return (Expression){(Step *)&COPY[is_float], 1};
}
