#include "graph/progressions.h"

#include <string.h>

enum { MOST_VISITS = 256 }; /* since a node with several readers is visited for each */

static const Step *operation_of(const Node *map) {
    return &map->expression.steps[map->expression.count - 1];
}

static bool is_single(const Node *x) {
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (x->shape.dims[axis] != SYM_ONE) return false;
    return true;
}

static bool steps_of(const Node *x, int64_t *out_steps, int *visits);

/* Adds `sign` times the steps of `x`, as it is broadcast to `shape`. */
static bool add_steps(const Node *x, const Shape *shape, int sign, int64_t *steps, int *visits) {
    int64_t own[MAX_RANK];
    ONLY_IF(steps_of(x, own, visits));
    for (int axis = 0, at = shape->rank - x->shape.rank; axis < x->shape.rank; axis++, at++) {
        if (x->shape.dims[axis] == SYM_ONE) continue;
        ONLY_IF(own[axis] == 0 || x->shape.dims[axis] == shape->dims[at]);
        steps[at] = saturating_add(steps[at], saturating_mul(sign, own[axis]));
    }
    return true;
}

static bool steps_of_map(const Node *x, int64_t *steps, int *visits) {
    const Step *step = operation_of(x);
    if (step->op == OP_SCALAR) return true;
    bool is_sum = step->op == OP_ADD || step->op == OP_SUB;
    ONLY_IF(is_sum || step->op == OP_OPERAND || step->op == OP_FAIL_WITH);
    ONLY_IF(add_steps(x->inputs[step->arguments[0]], &x->shape, 1, steps, visits));
    return !is_sum || add_steps(x->inputs[step->arguments[1]], &x->shape,
                                step->op == OP_ADD ? 1 : -1, steps, visits);
}

/* Only axes of size 1 may come and go. */
static bool steps_of_reshape(const Node *x, const int64_t *before, int64_t *steps) {
    const Shape *from = &x->inputs[0]->shape;
    int axis = 0;
    for (int at = 0; at < x->shape.rank; at++) {
        if (x->shape.dims[at] == SYM_ONE) continue;
        while (axis < from->rank && from->dims[axis] == SYM_ONE)
            axis++;
        ONLY_IF(axis < from->rank && from->dims[axis] == x->shape.dims[at]);
        steps[at] = before[axis++];
    }
    return true;
}

static bool steps_of(const Node *x, int64_t *out_steps, int *visits) {
    int64_t before[MAX_RANK];
    memset(out_steps, 0, sizeof before);
    ONLY_IF(!node_is_float(x) && ++*visits <= MOST_VISITS);
    if (is_single(x)) return true;
    switch (x->primitive) {
    case PRIM_IOTA: out_steps[0] = 1; return true;
    case PRIM_MAP: return steps_of_map(x, out_steps, visits);
    case PRIM_EXPAND: return add_steps(x->inputs[0], &x->shape, 1, out_steps, visits);
    case PRIM_RESHAPE:
        return steps_of(x->inputs[0], before, visits) && steps_of_reshape(x, before, out_steps);
    case PRIM_PERMUTE:
        ONLY_IF(steps_of(x->inputs[0], before, visits));
        for (int axis = 0; axis < x->shape.rank; axis++)
            out_steps[axis] = before[x->order[axis]];
        return true;
    default: return false;
    }
}

bool find_steps(const Node *x, int64_t out_steps[MAX_RANK]) {
    return steps_of(x, out_steps, &(int){0});
}

bool counts_along(const Node *index, int axis) {
    int64_t steps[MAX_RANK];
    ONLY_IF(find_steps(index, steps));
    for (int at = 0; at < index->shape.rank; at++)
        ONLY_IF(index->shape.dims[at] == SYM_ONE || steps[at] == (at == axis));
    return true;
}

static bool first_of(Graph *g, const Node *x, Sym *out_first, int *visits);

static bool first_of_map(Graph *g, const Node *x, Sym *out_first, int *visits) {
    const Step *step = operation_of(x);
    *out_first = step->scalar;
    if (step->op == OP_SCALAR) return true;
    bool is_copy = step->op == OP_OPERAND || step->op == OP_FAIL_WITH;
    Sym a[3] = {0};
    for (int i = 0; i < (is_copy ? 1 : op_info(step->op)->arity); i++)
        ONLY_IF(first_of(g, x->inputs[step->arguments[i]], &a[i], visits));
    switch (step->op) {
    case OP_ADD: *out_first = sym_add(g, a[0], a[1]); return true;
    case OP_SUB: *out_first = sym_sub(g, a[0], a[1]); return true;
    case OP_REMAINDER:
        *out_first = sym_binary(g, SYM_MOD, a[0], a[1]);
        return sym_is_constant(&g->symbols, a[1]) && a[1] != SYM_ZERO;
    default: *out_first = a[0]; return is_copy;
    }
}

static bool first_of(Graph *g, const Node *x, Sym *out_first, int *visits) {
    ONLY_IF(!node_is_float(x) && ++*visits <= MOST_VISITS);
    switch (x->primitive) {
    case PRIM_IOTA: *out_first = SYM_ZERO; return true;
    case PRIM_MAP: return first_of_map(g, x, out_first, visits);
    case PRIM_INPUT:
        *out_first = sym_leaf(&g->symbols, SYM_INPUT_ITEM, x->index, SYM_ZERO, false);
        return true;
    case PRIM_SLICE: ONLY_IF(x->slice.start == SYM_ZERO); /* fall through */
    case PRIM_RESHAPE:
    case PRIM_PERMUTE:
    case PRIM_EXPAND: return first_of(g, x->inputs[0], out_first, visits);
    default: return false;
    }
}

bool find_first(Graph *g, const Node *x, Sym *out_first) {
    return first_of(g, x, out_first, &(int){0});
}
