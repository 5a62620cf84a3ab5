/* The GPU holds 64-bit integers in 32 bits. To notice a result that does not fit, the same work is
 * done again in floats: wrapping moves a result by a multiple of 2^32, and rounding by far less. */
#include <float.h>

#include "graph/build.h"

static Node *estimate(Graph *g, Node *node, uint32_t first_id);

/* Returns whether any of the first `count` inputs had an estimate of its own. */
static bool estimate_inputs(Graph *g, const Node *node, int count, uint32_t first_id, Node **out) {
    bool any = false;
    for (int i = 0; i < node->input_count; i++) {
        Node *own = i < count ? estimate(g, node->inputs[i], first_id) : node->inputs[i];
        out[i] = own ? own : build_promote(g, node->inputs[i], DTYPE_F32);
        any |= i < count && own;
    }
    return any;
}

/* A cast saturates, so what it cannot hold is made far larger. */
static Node *estimate_cast(Graph *g, Node *x) {
    Node *is_outside = build_binary(g, OP_OR, build_binary(g, OP_LT, x, build_float(g, -0x1p31)),
                                    build_binary(g, OP_GE, x, build_float(g, 0x1p31)));
    is_outside = build_binary(g, OP_OR, is_outside, build_unary(g, OP_IS_NAN, x));
    return build_where(g, is_outside, build_float(g, FLT_MAX), x);
}

/* Until maps are fused, each is one operation. */
static Node *estimate_map(Graph *g, const Node *node, uint32_t first_id) {
    const Step *step = &node->expression.steps[node->expression.count - 1];
    Node *inputs[MAX_OPERANDS];
    Node **a = &inputs[step->arguments[0]];
    Node **b = &inputs[step->arguments[1]];
    estimate_inputs(g, node, node->input_count, first_id, inputs);
    switch (step->op) {
    case OP_NEG:
    case OP_ABS: return build_unary(g, step->op, *a);
    case OP_ADD:
    case OP_SUB:
    case OP_MUL: return build_binary(g, step->op, *a, *b);
    case OP_DIV_FLOOR:
    case OP_DIV_TRUNC: return build_binary(g, OP_DIV, *a, *b);
    case OP_POW: return build_binary(g, OP_POW, *a, build_unary(g, OP_RELU, *b));
    case OP_SHIFT_LEFT:
        return build_binary(g, OP_MUL, *a, build_binary(g, OP_POW, build_float(g, 2), *b));
    case OP_TO_INTEGER: return estimate_cast(g, *a);
    default: return NULL;
    }
}

static bool grows(Op op) {
    return op == OP_ADD || op == OP_MUL;
}

/* NULL if nothing from `first_id` on can have made the node overflow. */
static Node *estimate(Graph *g, Node *node, uint32_t first_id) {
    if (node->id < first_id || node_is_float(node) || !graph_ok(g)) return NULL;
    bool can_overflow = true;
    int value_count = 1;
    switch (node->primitive) {
    case PRIM_MAP: return estimate_map(g, node, first_id);
    case PRIM_RESHAPE:
    case PRIM_PERMUTE:
    case PRIM_EXPAND:
    case PRIM_SLICE: can_overflow = false; break;
    case PRIM_SCAN: can_overflow = grows(node->scan_op); break;
    case PRIM_REDUCE: can_overflow = grows(node->reduce.op); break;
    case PRIM_SCATTER: can_overflow = grows(node->scatter.op); /* fall through */
    case PRIM_MATMUL:
    case PRIM_CONV: value_count = 2; break;
    default: return NULL;
    }
    Node *inputs[MAX_OPERANDS];
    if (!estimate_inputs(g, node, value_count, first_id, inputs) && !can_overflow) return NULL;
    Node in_floats = *node;
    in_floats.dtype = DTYPE_F32;
    return graph_add(g, in_floats, inputs, node->input_count);
}

Node *build_overflow_check(Graph *g, Node *x, uint32_t first_id) {
    Node *rough = estimate(g, x, first_id);
    if (!rough) return x;
    Node *gap = build_unary(g, OP_ABS, build_binary(g, OP_SUB, rough, x));
    return build_check(g, x, build_binary(g, OP_GT, gap, build_float(g, 0x1p30)), FAULT_OVERFLOW);
}
