#include <float.h>
#include <math.h>

#include "graph/build.h"

#define TOO_WIDE "%lld does not fit an integer of 32 bits; compute with it in int64"

static Node *add_map(Graph *g, Shape shape, const Step *steps, int step_count, Node *const *inputs,
                     int input_count) {
    const Step *last = &steps[step_count - 1];
    Node node = {PRIM_MAP, last->is_float ? DTYPE_F32 : DTYPE_I32, shape,
                 last->op == OP_OPERAND ? inputs[0]->is_wide : last->is_wide};
    node.expression.steps = arena_copy(g->arena, steps, (size_t)step_count * sizeof *steps);
    node.expression.count = step_count;
    if (!node.expression.steps) error_set_out_of_memory(g->error);
    return graph_add(g, node, inputs, input_count);
}

static bool computes_wide(const Graph *g, bool is_float) {
    return is_float ? g->cursor.has_float64 : g->cursor.has_int64;
}

/* The lowest double masks scores as the lowest float does, and not as -inf does. */
static Sym kept_finite(Graph *g, Sym value) {
    const SymEntry *entry = sym_entry(&g->symbols, value);
    double real = entry->constant.real;
    bool is_beyond = entry->op == SYM_CONSTANT && isfinite(real) && fabs(real) > FLT_MAX;
    return is_beyond ? sym_real(g, copysign(FLT_MAX, real)) : value;
}

static Sym fits_word(Graph *g, Sym value) {
    return sym_and(g, sym_at_most(g, sym_int(g, INT32_MIN), value),
                   sym_at_most(g, value, sym_int(g, INT32_MAX)));
}

static Node *add_fill(Graph *g, Sym value, bool is_float, bool is_wide, Shape shape) {
    require_sizes(g, &shape);
    Step step = {OP_SCALAR, is_float, .scalar = value, .is_wide = is_wide};
    return add_map(g, shape, &step, 1, NULL, 0);
}

Node *build_fill(Graph *g, Sym value, DType dtype, Shape shape) {
    bool is_float = dtype_is_float(dtype);
    bool is_wide = graph_holds_wide(g, dtype) || computes_wide(g, is_float);
    if (dtype == DTYPE_BOOL) value = sym_not(g, sym_not(g, value));
    if (!is_float) value = sym_as_integer(g, value);
    if (!is_float && !is_wide) graph_require(g, fits_word(g, value), TOO_WIDE, value, SYM_ZERO);
    if (dtype == DTYPE_F64 && !is_wide) value = kept_finite(g, value);
    return add_fill(g, value, is_float, is_wide, shape);
}

Node *build_number(Graph *g, Sym value) {
    bool is_real = sym_entry(&g->symbols, value)->is_real;
    return build_fill(g, value, is_real ? DTYPE_F32 : DTYPE_I32, (Shape){0});
}

Node *build_float(Graph *g, double value) {
    return build_number(g, sym_real(g, value));
}

Node *build_integer(Graph *g, int64_t value) {
    return build_number(g, sym_int(g, value));
}

Node *build_copy(Graph *g, Node *x) {
    return add_map(g, x->shape, &(Step){OP_OPERAND, node_is_float(x)}, 1, &x, 1);
}

/* The arguments already have the types that the operation takes. */
static Node *apply(Graph *g, Op op, Node *const *arguments, int arity) {
    Node *inputs[3];
    Step steps[4];
    Step last = {.op = op};
    Shape shape = {0};
    int count = 0;
    for (int i = 0; i < arity; i++) {
        int at = 0;
        while (at < count && inputs[at] != arguments[i])
            at++;
        if (at == count) {
            inputs[count++] = arguments[i];
            steps[at] = (Step){OP_OPERAND, node_is_float(arguments[i]), .arguments = {(uint8_t)at}};
        }
        last.arguments[i] = (uint8_t)at;
        shape = broadcast_shapes(g, shape, arguments[i]->shape);
    }
    OpType type = op_info(op)->type;
    last.is_float = type == OP_TYPE_TO_FLOAT ||
                    (type < OP_TYPE_PREDICATE && node_is_float(arguments[arity - 1]));
    last.is_wide = computes_wide(g, last.is_float);
    for (int i = op == OP_WHERE; i < arity; i++)
        last.is_wide |= arguments[i]->is_wide && type < OP_TYPE_PREDICATE;
    if (type == OP_TYPE_PREDICATE || op == OP_NARROW || op == OP_UNIFORM) last.is_wide = false;
    if (type == OP_TYPE_INTEGER && last.is_float) return GRAPH_INVALID(g, "it cannot take floats");
    steps[count] = last;
    return add_map(g, shape, steps, count + 1, inputs, count);
}

Node *build_promote(Graph *g, Node *x, DType dtype) {
    if (node_is_float(x) == dtype_is_float(dtype)) return x;
    if (node_is_fill(x) && !node_is_float(x))
        return build_fill(g, number_of(x), DTYPE_F32, x->shape);
    return apply(g, node_is_float(x) ? OP_TO_INTEGER : OP_TO_FLOAT, &x, 1);
}

Node *build_promote_weights(Graph *g, Node *weights, DType dtype) {
    return dtype_bits(weights->dtype) == 8 ? weights : build_promote(g, weights, dtype);
}

Node *build_unary(Graph *g, Op op, Node *x) {
    if (op_info(op)->type == OP_TYPE_FLOAT) x = build_promote(g, x, DTYPE_F32);
    return apply(g, op, &x, 1);
}

static void promote_pair(Graph *g, Op op, Node **pair) {
    if (op_info(op)->type == OP_TYPE_FLOAT || node_is_float(pair[0]) || node_is_float(pair[1]))
        for (int i = 0; i < 2; i++)
            pair[i] = build_promote(g, pair[i], DTYPE_F32);
}

/* Shader compilers take x - x for 0. */
static Node *subtract_from_itself(Graph *g, Node *x) {
    Node *flags[] = {build_unary(g, OP_IS_NAN, x), build_unary(g, OP_IS_INF, x)};
    return build_where(g, apply(g, OP_OR, flags, 2), build_float(g, NAN), build_float(g, 0));
}

Node *build_binary(Graph *g, Op op, Node *a, Node *b) {
    if (op == OP_SUB && a == b && node_is_float(a)) return subtract_from_itself(g, a);
    Node *arguments[] = {a, b};
    promote_pair(g, op, arguments);
    return apply(g, op, arguments, 2);
}

Node *build_fma(Graph *g, Node *a, Node *b, Node *c) {
    return apply(g, OP_FMA, (Node *[]){a, b, c}, 3);
}

Node *build_uniform(Graph *g, const Sym *key, Shape shape) {
    Node *counters = build_reshape(g, build_iota(g, sym_product(g, shape.dims, shape.rank)), shape);
    Node *arguments[] = {build_fill(g, key[0], DTYPE_I32, (Shape){0}),
                         build_fill(g, key[1], DTYPE_I32, (Shape){0}), counters};
    return apply(g, OP_UNIFORM, arguments, 3);
}

Node *build_where(Graph *g, Node *condition, Node *if_true, Node *if_false) {
    if (node_is_float(condition)) condition = build_unary(g, OP_TO_BOOL, condition);
    Node *arguments[] = {condition, if_true, if_false};
    promote_pair(g, OP_WHERE, arguments + 1);
    return apply(g, OP_WHERE, arguments, 3);
}

Node *build_held_as(Graph *g, Node *x, DType dtype) {
    x = build_promote(g, x, dtype);
    if (!x->is_wide || graph_holds_wide(g, dtype)) return x;
    if (node_is_fill(x) && (node_is_float(x) || fits_word(g, number_of(x)) == SYM_ONE))
        return add_fill(g, number_of(x), node_is_float(x), false, x->shape);
    return apply(g, OP_NARROW, &x, 1);
}

Node *build_narrow(Graph *g, Node *x, DType dtype) {
    if (dtype == DTYPE_BOOL) return build_unary(g, OP_TO_BOOL, x);
    x = build_held_as(g, x, dtype);
    int bits = dtype_bits(dtype);
    if (dtype == DTYPE_U8 || dtype == DTYPE_U16 || dtype == DTYPE_U32)
        return build_binary(g, OP_AND, x,
                            build_fill(g, sym_int(g, (INT64_C(1) << bits) - 1), dtype, (Shape){0}));
    if (dtype == DTYPE_I8 || dtype == DTYPE_I16)
        return build_binary(g, OP_WRAP_SIGNED, x, build_integer(g, bits));
    return x;
}

Node *build_cast(Graph *g, Node *x, DType dtype) {
    x = build_narrow(g, x, dtype);
    if (dtype != DTYPE_F16 && dtype != DTYPE_BF16) return x;
    return build_unary(g, dtype == DTYPE_F16 ? OP_TO_HALF : OP_TO_BFLOAT, x);
}

Node *build_fault(Graph *g, Node *is_wrong, Fault fault) {
    return build_binary(g, OP_MUL, is_wrong,
                        build_integer(g, fault_word(fault, g->cursor.origins)));
}

Node *build_check(Graph *g, Node *x, Node *is_wrong, Fault fault) {
    return build_binary(g, OP_FAIL_WITH, x, build_fault(g, is_wrong, fault));
}

void build_assertion(Graph *g, Node *faults) {
    Node *check = build_binary(g, OP_FAIL_WITH, build_integer(g, 0), faults);
    graph_add(g, (Node){PRIM_ASSERT, DTYPE_I32}, &check, 1);
}
