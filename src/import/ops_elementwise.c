#include <math.h>
#include <string.h>

#include "import/hidden_int64.h"
#include "import/operators.h"

static Node *finish(Call *c, Node *x) {
    return build_narrow(c->g, x, result_dtype(c));
}

static Node *lower_unary(Call *c) {
    return finish(c, build_unary(c->g, (Op)c->variant, arg_promoted(c, 0)));
}

static Node *lower_binary(Call *c) {
    return finish(c, build_binary(c->g, (Op)c->variant, arg_promoted(c, 0), arg_promoted(c, 1)));
}

static Node *divide(Call *c, Op op) {
    Graph *g = c->g;
    Node *divisor = arg_promoted(c, 1);
    if (!node_is_float(divisor))
        divisor = build_check(g, divisor, build_unary(g, OP_IS_ZERO, divisor), FAULT_ZERO_DIVISOR);
    return finish(c, build_binary(g, op, arg_promoted(c, 0), divisor));
}

static Node *lower_division(Call *c) {
    return divide(c, (Op)c->variant);
}

static Node *lower_round(Call *c) {
    if (arg_is_none(c, 1)) return lower_unary(c);
    Graph *g = c->g;
    double decimals = (double)arg_int(c, 1);
    Node *scale = build_float(g, pow(10, fabs(decimals)));
    Node *scaled = build_binary(g, decimals < 0 ? OP_DIV : OP_MUL, arg_promoted(c, 0), scale);
    return build_binary(g, decimals < 0 ? OP_MUL : OP_DIV, build_unary(g, OP_ROUND, scaled), scale);
}

/* As two operations, a product and a sum would round once or twice, by whether they were fused. */
static Node *add_times_alpha(Call *c, Op op, Node *a, Node *b) {
    Graph *g = c->g;
    if (arg_is_none(c, 2) || arg_equals(c, 2, 1)) return finish(c, build_binary(g, op, a, b));
    Node *alpha = arg_promoted(c, 2);
    if (!node_is_float(a))
        return finish(c, build_binary(g, op, a, build_binary(g, OP_MUL, b, alpha)));
    if (op == OP_SUB)
        alpha = build_fill(g, sym_sub(g, SYM_ZERO, arg_number(c, 2)), DTYPE_F32, (Shape){0});
    return build_fma(g, b, alpha, a);
}

static Node *lower_add(Call *c) {
    return add_times_alpha(c, (Op)c->variant, arg_promoted(c, 0), arg_promoted(c, 1));
}

static Node *lower_rsub(Call *c) {
    return add_times_alpha(c, OP_SUB, arg_promoted(c, 1), arg_promoted(c, 0));
}

static Node *lower_div(Call *c) {
    const char *rounding = arg_string(c, 2);
    Op op = OP_DIV;
    if (*rounding) op = strcmp(rounding, "floor") == 0 ? OP_DIV_FLOOR : OP_DIV_TRUNC;
    return divide(c, op);
}

static Node *lower_pow(Call *c) {
    Graph *g = c->g;
    Node *base = arg_promoted(c, 0);
    if (arg_equals(c, 1, 2)) return finish(c, build_binary(g, OP_MUL, base, base));
    if (arg_equals(c, 1, 0.5)) return build_unary(g, OP_SQRT, base);
    if (arg_equals(c, 1, -0.5)) return build_unary(g, OP_RSQRT, base);
    return finish(c, build_binary(g, OP_POW, base, arg_promoted(c, 1)));
}

/* A tensor is rounded to the other's floats if it holds integers, or if it alone has no axes. */
static Node *compared_tensor(Call *c, int index) {
    Node *x = arg_tensor(c, index);
    if (!arg_is_tensor(c, 1 - index)) return x;
    const FileTensor *own = arg_declared(c, index);
    const FileTensor *other = arg_declared(c, 1 - index);
    bool yields = !dtype_is_float(own->dtype) || (!own->rank && other->rank);
    return yields && dtype_is_float(other->dtype) ? build_cast(c->g, x, other->dtype) : x;
}

/* A number is compared as an integer if it is one that fits, and else in the tensor's precision. */
static Node *comparand(Call *c, int index) {
    if (arg_is_tensor(c, index)) return compared_tensor(c, index);
    DType dtype = arg_declared(c, 0)->dtype;
    if (dtype_is_float(dtype)) return build_cast(c->g, arg_operand(c, index, dtype), dtype);

    Sym number = arg_number(c, index);
    const SymEntry *entry = sym_entry(&c->g->symbols, number);
    if (!entry->is_real && dtype != DTYPE_BOOL && dtype_bits(dtype) < 32) /* PyTorch wraps it */
        return build_narrow(c->g, build_number(c->g, number), dtype);
    double value = entry->constant.real;
    bool is_whole = entry->op == SYM_CONSTANT && value == trunc(value) && fabs(value) <= INT32_MAX;
    return arg_operand(c, index, is_whole || !entry->is_real ? DTYPE_I64 : DTYPE_F32);
}

static Node *lower_comparison(Call *c) {
    return build_binary(c->g, (Op)c->variant, compared_tensor(c, 0), comparand(c, 1));
}

static Node *lower_predicate(Call *c) {
    return build_unary(c->g, (Op)c->variant, arg_tensor(c, 0));
}

static Node *lower_logical(Call *c) {
    Graph *g = c->g;
    return build_binary(g, (Op)c->variant, build_unary(g, OP_TO_BOOL, arg_tensor(c, 0)),
                        build_unary(g, OP_TO_BOOL, arg_tensor(c, 1)));
}

static Node *lower_bitwise_not(Call *c) {
    if (result_dtype(c) == DTYPE_BOOL) return build_unary(c->g, OP_IS_ZERO, arg_promoted(c, 0));
    return finish(c, build_binary(c->g, OP_XOR, arg_promoted(c, 0), build_integer(c->g, -1)));
}

static Node *lower_where(Call *c) {
    return build_where(c->g, arg_tensor(c, 0), arg_promoted(c, 1), arg_promoted(c, 2));
}

static Node *lower_masked_fill(Call *c) {
    return build_where(c->g, arg_tensor(c, 1), finish(c, arg_promoted(c, 2)), arg_promoted(c, 0));
}

/* An integer bound beyond 32 bits cannot bind a narrower tensor. */
static Node *bound(Call *c, int index) {
    Graph *g = c->g;
    if (arg_is_tensor(c, index) || dtype_is_float(result_dtype(c)) ||
        dtype_is_wide(result_dtype(c)))
        return arg_promoted(c, index);
    Sym value = sym_max(g, arg_size(c, index), sym_int(g, INT32_MIN));
    return build_number(g, sym_min(g, value, sym_int(g, INT32_MAX)));
}

/* The bounds are at `index` and after. */
static Node *clamp(Call *c, Node *x, int index) {
    if (!arg_is_none(c, index)) x = build_binary(c->g, OP_MAXIMUM, x, bound(c, index));
    if (!arg_is_none(c, index + 1)) x = build_binary(c->g, OP_MINIMUM, x, bound(c, index + 1));
    return x;
}

static Node *lower_clamp(Call *c) {
    return clamp(c, arg_promoted(c, 0), 1);
}

static Node *lower_clamp_then_binary(Call *c) {
    return finish(c, build_binary(c->g, (Op)c->variant, lower_clamp(c), arg_promoted(c, 3)));
}

static Node *lower_binary_then_clamp(Call *c) {
    return clamp(c, lower_binary(c), 2);
}

static Node *lower_logit(Call *c) {
    Graph *g = c->g;
    Node *x = arg_promoted(c, 0);
    Node *one = build_float(g, 1);
    if (!arg_is_none(c, 1)) {
        Node *low = arg_promoted(c, 1);
        Node *capped = build_binary(g, OP_MINIMUM, x, build_binary(g, OP_SUB, one, low));
        x = build_where(g, build_binary(g, OP_LT, x, low), low, capped);
    }
    return build_unary(g, OP_LOG, build_binary(g, OP_DIV, x, build_binary(g, OP_SUB, one, x)));
}

static Node *lower_gelu(Call *c) {
    bool is_tanh = strcmp(arg_string(c, 1), "tanh") == 0;
    return build_unary(c->g, is_tanh ? OP_GELU_TANH : OP_GELU, arg_promoted(c, 0));
}

static Node *is_positive(Graph *g, Node *x) {
    return build_binary(g, OP_GT, x, build_integer(g, 0));
}

static Node *lower_leaky_relu(Call *c) {
    Node *x = arg_promoted(c, 0);
    return build_where(c->g, is_positive(c->g, x), x,
                       build_binary(c->g, OP_MUL, x, arg_promoted(c, 1)));
}

static Node *lower_elu(Call *c) {
    Graph *g = c->g;
    Node *x = arg_promoted(c, 0);
    Node *below = build_unary(g, OP_EXPM1, build_binary(g, OP_MUL, x, arg_promoted(c, 3)));
    below = build_binary(g, OP_MUL, below, arg_promoted(c, 1));
    return build_binary(g, OP_MUL, build_where(g, is_positive(g, x), x, below), arg_promoted(c, 2));
}

static Node *lower_hardshrink(Call *c) {
    Graph *g = c->g;
    Node *x = arg_promoted(c, 0);
    Node *is_small = build_binary(g, OP_LE, build_unary(g, OP_ABS, x), arg_promoted(c, 1));
    return build_where(g, is_small, build_float(g, 0), x);
}

static Node *lower_glu(Call *c) {
    Graph *g = c->g;
    Node *x = arg_promoted(c, 0);
    int64_t axis = arg_int(c, 1);
    Sym half = sym_div(g, size_of(g, x, axis), sym_int(g, 2));
    Node *gate = build_unary(g, OP_SIGMOID, build_slice(g, x, axis, half, half, 1));
    return build_binary(g, OP_MUL, build_slice(g, x, axis, SYM_ZERO, half, 1), gate);
}

static Node *cast_argument(Call *c, int index) {
    DType dtype = result_dtype(c);
    Node *x = dtype_is_float(dtype) ? arg_promoted(c, index) : arg_tensor(c, index);
    if (result_declared(c, 0)->dtype != dtype) x = check_hidden_cast(c->g, x);
    return arg_declared(c, index)->dtype == dtype ? x : build_cast(c->g, x, dtype);
}

static Node *lower_cast(Call *c) {
    return cast_argument(c, 0);
}

static Node *lower_copy(Call *c) {
    Shape shape = arg_tensor(c, 0)->shape;
    return build_expand(c->g, cast_argument(c, 1), shape);
}

/* A scan starts by copying into a tensor that holds nothing yet, and so has no shape to read. */
static Node *lower_copy_in_place(Call *c) {
    if (c->arguments.count == 0 || !frame_is_blank(c->frame, c->arguments.items[0]))
        return lower_copy(c);
    Node *source = cast_argument(c, 1);
    const FileTensor *target = arg_declared(c, 0);
    return target->is_dynamic ? source : build_expand(c->g, source, declared_shape(c->g, target));
}

const Operator ELEMENTWISE_OPERATORS[] = {
    {"aten.__lshift__", lower_binary, OP_SHIFT_LEFT},
    {"aten.__rshift__", lower_binary, OP_SHIFT_RIGHT},
    {"aten._neg_view_copy", lower_unary, OP_NEG},
    {"aten._to_copy", lower_cast},
    {"aten.abs", lower_unary, OP_ABS},
    {"aten.acos", lower_unary, OP_ACOS},
    {"aten.acosh", lower_unary, OP_ACOSH},
    {"aten.add", lower_add, OP_ADD},
    {"aten.asin", lower_unary, OP_ASIN},
    {"aten.asinh", lower_unary, OP_ASINH},
    {"aten.atan", lower_unary, OP_ATAN},
    {"aten.atan2", lower_binary, OP_ATAN2},
    {"aten.atanh", lower_unary, OP_ATANH},
    {"aten.bitwise_and", lower_binary, OP_AND},
    {"aten.bitwise_left_shift", lower_binary, OP_SHIFT_LEFT},
    {"aten.bitwise_not", lower_bitwise_not},
    {"aten.bitwise_or", lower_binary, OP_OR},
    {"aten.bitwise_right_shift", lower_binary, OP_SHIFT_RIGHT},
    {"aten.bitwise_xor", lower_binary, OP_XOR},
    {"aten.ceil", lower_unary, OP_CEIL},
    {"aten.clamp", lower_clamp},
    {"aten.copy", lower_copy},
    {"aten.copy_", lower_copy_in_place},
    {"aten.cos", lower_unary, OP_COS},
    {"aten.cosh", lower_unary, OP_COSH},
    {"aten.div", lower_div},
    {"aten.elu", lower_elu},
    {"aten.eq", lower_comparison, OP_EQ},
    {"aten.erf", lower_unary, OP_ERF},
    {"aten.exp", lower_unary, OP_EXP},
    {"aten.expm1", lower_unary, OP_EXPM1},
    {"aten.floor", lower_unary, OP_FLOOR},
    {"aten.floor_divide", lower_division, OP_DIV_FLOOR},
    {"aten.fmod", lower_division, OP_FMOD},
    {"aten.ge", lower_comparison, OP_GE},
    {"aten.gelu", lower_gelu},
    {"aten.glu", lower_glu},
    {"aten.gt", lower_comparison, OP_GT},
    {"aten.hardshrink", lower_hardshrink},
    {"aten.hardswish", lower_unary, OP_HARDSWISH},
    {"aten.hardtanh", lower_clamp},
    {"aten.isinf", lower_predicate, OP_IS_INF},
    {"aten.isnan", lower_predicate, OP_IS_NAN},
    {"aten.le", lower_comparison, OP_LE},
    {"aten.leaky_relu", lower_leaky_relu},
    {"aten.log", lower_unary, OP_LOG},
    {"aten.log10", lower_unary, OP_LOG10},
    {"aten.log1p", lower_unary, OP_LOG1P},
    {"aten.log2", lower_unary, OP_LOG2},
    {"aten.logical_and", lower_logical, OP_AND},
    {"aten.logical_not", lower_predicate, OP_IS_ZERO},
    {"aten.logical_or", lower_logical, OP_OR},
    {"aten.logical_xor", lower_logical, OP_XOR},
    {"aten.logit", lower_logit},
    {"aten.lt", lower_comparison, OP_LT},
    {"aten.masked_fill", lower_masked_fill},
    {"aten.maximum", lower_binary, OP_MAXIMUM},
    {"aten.minimum", lower_binary, OP_MINIMUM},
    {"aten.mul", lower_binary, OP_MUL},
    {"aten.ne", lower_comparison, OP_NE},
    {"aten.neg", lower_unary, OP_NEG},
    {"aten.pow", lower_pow},
    {"aten.reciprocal", lower_unary, OP_RECIPROCAL},
    {"aten.relu", lower_unary, OP_RELU},
    {"aten.remainder", lower_division, OP_REMAINDER},
    {"aten.round", lower_round, OP_ROUND},
    {"aten.rsqrt", lower_unary, OP_RSQRT},
    {"aten.rsub", lower_rsub},
    {"aten.sigmoid", lower_unary, OP_SIGMOID},
    {"aten.sign", lower_unary, OP_SIGN},
    {"aten.sin", lower_unary, OP_SIN},
    {"aten.sinh", lower_unary, OP_SINH},
    {"aten.sqrt", lower_unary, OP_SQRT},
    {"aten.sub", lower_add, OP_SUB},
    {"aten.tan", lower_unary, OP_TAN},
    {"aten.tanh", lower_unary, OP_TANH},
    {"aten.trunc", lower_unary, OP_TRUNC},
    {"aten.where", lower_where},
    {"dim_order_ops._to_dim_order_copy", lower_cast},
    {"et_vk.binary_add_with_clamp", lower_binary_then_clamp, OP_ADD},
    {"et_vk.binary_div_with_clamp", lower_binary_then_clamp, OP_DIV},
    {"et_vk.binary_mul_with_clamp", lower_binary_then_clamp, OP_MUL},
    {"et_vk.binary_sub_with_clamp", lower_binary_then_clamp, OP_SUB},
    {"et_vk.clamp_with_binary_add", lower_clamp_then_binary, OP_ADD},
    {"et_vk.clamp_with_binary_div", lower_clamp_then_binary, OP_DIV},
    {"et_vk.clamp_with_binary_mul", lower_clamp_then_binary, OP_MUL},
    {"et_vk.clamp_with_binary_sub", lower_clamp_then_binary, OP_SUB},
    {0},
};
