/* Arithmetic on sizes and other numbers, which the host does. */
#include "import/operators.h"

static Node *lower_unary(Call *c) {
    return set_number_result(c, sym_unary(c->g, (SymOp)c->variant, arg_number(c, 0)));
}

static Node *lower_binary(Call *c) {
    return set_number_result(
        c, sym_binary(c->g, (SymOp)c->variant, arg_number(c, 0), arg_number(c, 1)));
}

static Node *lower_neg(Call *c) {
    return set_number_result(c, sym_sub(c->g, SYM_ZERO, arg_number(c, 0)));
}

static Node *lower_not(Call *c) {
    return set_number_result(c, sym_not(c->g, arg_number(c, 0)));
}

/* Every comparison is "less" or "equal", perhaps with its operands swapped or its answer negated.
 */
enum { SWAPPED = 1, NEGATED = 2, BY_EQUALITY = 4 };

static Node *lower_comparison(Call *c) {
    int first = c->variant & SWAPPED;
    Sym answer = sym_binary(c->g, c->variant & BY_EQUALITY ? SYM_EQUAL : SYM_LESS,
                            arg_number(c, first), arg_number(c, !first));
    return set_number_result(c, c->variant & NEGATED ? sym_not(c->g, answer) : answer);
}

static Node *lower_conditional(Call *c) {
    return set_number_result(
        c, sym_select(c->g, arg_number(c, 0), arg_number(c, 1), arg_number(c, 2)));
}

static Node *lower_size(Call *c) {
    Sym size = size_of(c->g, arg_tensor(c, 0), arg_int(c, 1));
    graph_note_clue(c->g, CLUE_SIZE_READ, size, SYM_ZERO);
    return set_number_result(c, size);
}

static Node *lower_numel(Call *c) {
    return set_number_result(c, element_count(c->g, arg_tensor(c, 0)));
}

static Node *lower_item(Call *c) {
    return set_number_result(c, build_item(c->g, arg_tensor(c, 0), SYM_ZERO));
}

static Node *lower_assert(Call *c) {
    graph_require(c->g, arg_size(c, 0), ASSERTION_FAILED, SYM_ZERO, SYM_ZERO);
    return NULL;
}

static Node *lower_constrain_range(Call *c) {
    Graph *g = c->g;
    Sym size = arg_size(c, 0);
    Sym fits = sym_and(g, sym_at_most(g, arg_size_or(c, 1, SYM_ZERO), size),
                       sym_at_most(g, size, arg_size_or(c, 2, size)));
    graph_require(g, fits, ASSERTION_FAILED, SYM_ZERO, SYM_ZERO);
    return NULL;
}

/* A loop stacks its own rows. */
static Node *lower_nothing(Call *c) {
    (void)c;
    return NULL;
}

const Operator SCALAR_OPERATORS[] = {
    {"add", lower_binary, SYM_ADD},
    {"aten._assert_scalar", lower_assert},
    {"aten._local_scalar_dense", lower_item},
    {"aten.sym_constrain_range_for_size", lower_constrain_range},
    {"aten.sym_numel", lower_numel},
    {"aten.sym_size", lower_size},
    {"eq", lower_comparison, BY_EQUALITY},
    {"executorch_prim.add", lower_binary, SYM_ADD},
    {"executorch_prim.ceil", lower_unary, SYM_CEIL},
    {"executorch_prim.eq", lower_comparison, BY_EQUALITY},
    {"executorch_prim.et_copy_index", lower_nothing},
    {"executorch_prim.floordiv", lower_binary, SYM_FLOOR_DIV},
    {"executorch_prim.ge", lower_comparison, NEGATED},
    {"executorch_prim.gt", lower_comparison, SWAPPED},
    {"executorch_prim.le", lower_comparison, SWAPPED | NEGATED},
    {"executorch_prim.lt", lower_comparison},
    {"executorch_prim.mod", lower_binary, SYM_MOD},
    {"executorch_prim.mul", lower_binary, SYM_MUL},
    {"executorch_prim.neg", lower_neg},
    {"executorch_prim.round", lower_unary, SYM_ROUND},
    {"executorch_prim.sub", lower_binary, SYM_SUB},
    {"executorch_prim.sym_float", lower_unary, SYM_TO_REAL},
    {"executorch_prim.sym_int", lower_unary, SYM_TRUNC},
    {"executorch_prim.sym_ite", lower_conditional},
    {"executorch_prim.sym_max", lower_binary, SYM_MAX},
    {"executorch_prim.sym_min", lower_binary, SYM_MIN},
    {"executorch_prim.sym_not", lower_not},
    {"executorch_prim.truediv", lower_binary, SYM_TRUE_DIV},
    {"executorch_prim.trunc", lower_unary, SYM_TRUNC},
    {"floordiv", lower_binary, SYM_FLOOR_DIV},
    {"ge", lower_comparison, NEGATED},
    {"gt", lower_comparison, SWAPPED},
    {"le", lower_comparison, SWAPPED | NEGATED},
    {"lt", lower_comparison},
    {"mul", lower_binary, SYM_MUL},
    {"sub", lower_binary, SYM_SUB},
    {"sym_size", lower_size},
    {0},
};
