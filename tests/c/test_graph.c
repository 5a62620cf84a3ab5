/* Symbols and shape rules, which need no GPU. Expected shapes are PyTorch's. */
#include "base/shape_text.h"
#include "base/text.h"
#include "graph/build.h"
#include "support.h"

enum { UNKNOWNS = 3, MAX_SYMBOLS = 4096 };

static Arena arena;
static Error error;
static Graph graph;
static Graph *const g = &graph;
static Number values[MAX_SYMBOLS];
static Sym a, b, c; /* sizes that a run supplies */

static void begin(void) {
    arena_free(&arena);
    error_clear(&error);
    assert_true(graph_init(g, &arena, &error));
    a = sym_leaf(&g->symbols, SYM_INPUT_SIZE, 0, SYM_ZERO, false);
    b = sym_leaf(&g->symbols, SYM_INPUT_SIZE, 1, SYM_ZERO, false);
    c = sym_leaf(&g->symbols, SYM_INPUT_SIZE, 2, SYM_ZERO, false);
}

static Number read_unknown(void *context, SymOp op, int64_t index, int64_t where) {
    assert_true(op == SYM_INPUT_SIZE && where == 0);
    return number_integer(((const int64_t *)context)[index]);
}

static bool verify_at(int64_t first, int64_t second, int64_t third) {
    assert_no_error(error);
    assert_true(g->symbols.entries.count <= MAX_SYMBOLS);
    symbols_fill_constants(&g->symbols, values);
    symbols_evaluate(&g->symbols, 0, read_unknown, (int64_t[UNKNOWNS]){first, second, third},
                     values);
    return graph_verify(g, 0, values, &error);
}

/* The node's shape as text, or else why these sizes are refused. */
static const char *shape_at(const Node *node, int64_t first, int64_t second, int64_t third) {
    static ShapeText text;
    if (!verify_at(first, second, third)) return error.message;
    int64_t sizes[MAX_RANK];
    for (int axis = 0; axis < node->shape.rank; axis++)
        sizes[axis] = values[node->shape.dims[axis]].integer;
    text = shape_text(sizes, node->shape.rank);
    return text.chars;
}

static Sym n(int64_t value) {
    return sym_int(g, value);
}

#define INPUT(...) graph_add(g, (Node){PRIM_INPUT, DTYPE_F32, SHAPE(__VA_ARGS__)}, NULL, 0)

TEST(equal_expressions_are_one_symbol_and_constants_fold) {
    begin();
    assert_int_equal(sym_add(g, a, b), sym_add(g, a, b));
    assert_int_not_equal(sym_sub(g, a, b), sym_sub(g, b, a));
    assert_int_equal(sym_mul(g, n(6), n(7)), n(42));
    assert_int_equal(sym_div(g, sym_mul(g, SYM_ONE, sym_add(g, a, SYM_ZERO)), SYM_ONE), a);
    assert_int_equal(sym_select(g, sym_equal(g, a, a), b, c), b);
    assert_int_not_equal(sym_real(g, 1), SYM_ONE);
    assert_int_not_equal(sym_real(g, 0.0), sym_real(g, -0.0));
}

TEST(arithmetic_is_the_same_at_load_and_in_a_run) {
    static const struct {
        SymOp op;
        int64_t first, second;
        double result;
    } CASES[] = {
        {SYM_FLOOR_DIV, -7, 2, -4},
        {SYM_FLOOR_DIV, 7, -2, -4},
        {SYM_FLOOR_DIV, -8, -2, 4},
        {SYM_FLOOR_DIV, 7, 0, 0},
        {SYM_MOD, -7, 3, 2},
        {SYM_MOD, 7, -3, -2},
        {SYM_MOD, INT64_MIN, -1, 0},
        {SYM_TRUE_DIV, 7, 2, 3.5},
        {SYM_MIN, -1, 2, -1},
        {SYM_MAX, -1, 2, 2},
        {SYM_LESS, 2, 2, 0},
        {SYM_RSQRT, 16, 0, 0.25},
        {SYM_FLOOR_DIV, INT64_MIN, -1, 0x1p63},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        begin();
        Sym folded = sym_binary(g, CASES[i].op, n(CASES[i].first), n(CASES[i].second));
        Sym live = sym_binary(g, CASES[i].op, a, b);
        assert_true(verify_at(CASES[i].first, CASES[i].second, 0));
        assert_true(sym_is_constant(&g->symbols, folded));
        assert_true(values[folded].real == CASES[i].result);
        assert_true(values[live].real == CASES[i].result);
    }
}

TEST(reals_round_as_in_python) {
    begin();
    assert_int_equal(sym_binary(g, SYM_ROUND, sym_real(g, 2.5), SYM_ZERO), n(2));
    assert_int_equal(sym_binary(g, SYM_ROUND, sym_real(g, 3.5), SYM_ZERO), n(4));
    assert_int_equal(sym_binary(g, SYM_CEIL, sym_real(g, -2.5), SYM_ZERO), n(-2));
    assert_int_equal(sym_binary(g, SYM_TRUNC, sym_real(g, -2.9), SYM_ZERO), n(-2));
}

TEST(either_side_broadcasts) {
    begin();
    Node *sum = build_binary(g, OP_ADD, INPUT(c, n(1), a), INPUT(n(5), b));
    assert_string_equal(shape_at(sum, 1, 4, 2), "[2, 5, 4]");
    assert_string_equal(shape_at(sum, 4, 1, 2), "[2, 5, 4]");
    assert_string_equal(shape_at(sum, 1, 0, 0), "[0, 5, 0]");
    assert_string_equal(shape_at(sum, 0, 1, 1), "[1, 5, 0]");
    verify_at(3, 4, 1);
    assert_error(error, ARGUMENT, "sizes 3 and 4 do not broadcast");

    build_binary(g, OP_ADD, INPUT(n(2)), INPUT(n(3)));
    assert_error(error, FORMAT, "sizes 2 and 3 do not broadcast");
}

TEST(a_reshape_infers_one_size) {
    begin();
    Node *rows = build_reshape(g, INPUT(a, n(3), n(4)), SHAPE(a, n(-1)));
    assert_int_equal(rows->shape.dims[1], n(12));
    Node *pairs = build_reshape(g, INPUT(b, c), SHAPE(n(-1), n(2)));
    assert_string_equal(shape_at(pairs, 1, 3, 4), "[6, 2]");
    verify_at(1, 3, 3);
    assert_error(error, ARGUMENT, "9 elements cannot be viewed");
}

TEST(views_that_undo_each_other_vanish) {
    begin();
    Node *x = INPUT(a, b, c);
    assert_string_equal(shape_at(build_move_axis(g, x, 0, -1), 2, 3, 4), "[3, 4, 2]");
    assert_ptr_equal(build_move_axis(g, build_move_axis(g, x, 0, -1), -1, 0), x);
    assert_ptr_equal(build_reshape(g, build_unsqueeze(g, x, 1), x->shape), x);
}

TEST(a_slice_stays_within_its_axis) {
    begin();
    Node *slice = build_slice(g, INPUT(n(2), a), -1, b, c, 3);
    assert_string_equal(shape_at(slice, 8, 1, 3), "[2, 3]");
    assert_string_equal(shape_at(slice, 8, 8, 0), "[2, 0]");
    verify_at(7, 1, 3);
    assert_error(error, ARGUMENT, "position 7 is outside an axis of size 7");
    verify_at(7, -1, 1);
    assert_error(error, ARGUMENT, "position -1");
}

TEST(a_concat_adds_one_axis_and_checks_the_others) {
    begin();
    Node *x = INPUT(a, b);
    Node *joined = build_concat(g, (Node *[]){INPUT(n(0)), x, INPUT(c, n(2)), x}, 4, -1);
    assert_string_equal(shape_at(joined, 3, 5, 3), "[3, 12]");
    assert_string_equal(shape_at(joined, 3, 0, 3), "[3, 2]");
    verify_at(3, 5, 4);
    assert_error(error, ARGUMENT, "sizes 3 and 4 cannot be joined");
}

TEST(windows_count_as_in_pytorch) {
    begin();
    Window window = window_identity();
    window.kernel[2] = n(2);
    window.stride[2] = n(2);
    window.padding[2] = n(1);
    Node *x = INPUT(n(1), n(4), a);
    Node *pooled = build_pool(g, x, POOL_MAX, window, true);
    assert_string_equal(shape_at(pooled, 4, 0, 0), "[1, 4, 3]");
    assert_string_equal(shape_at(pooled, 5, 0, 0), "[1, 4, 3]"); /* not a window of padding alone */

    window.dilation[2] = n(2);
    Convolution spreading = {window, {[2] = n(1)}, .groups = 2, .is_transposed = true};
    Node *spread = build_convolution(g, x, INPUT(n(4), n(3), n(3)), spreading);
    Node *gathered =
        build_convolution(g, x, INPUT(n(6), n(2), n(3)), (Convolution){window, .groups = 2});
    assert_string_equal(shape_at(spread, 10, 0, 0), "[1, 6, 22]");
    assert_string_equal(shape_at(gathered, 10, 0, 0), "[1, 6, 4]");
    verify_at(2, 0, 0);
    assert_error(error, ARGUMENT, "a size of 2 is too small");
}

TEST(products_reductions_and_lookups_have_their_shapes) {
    begin();
    Node *x = INPUT(n(2), a, b);
    Node *index = build_promote(g, INPUT(n(7), n(6)), DTYPE_I32);
    assert_string_equal(shape_at(build_take(g, x, index, 1), 3, 4, 0), "[2, 7, 6, 4]");
    assert_string_equal(shape_at(build_reduce(g, x, OP_ADD, 5), 3, 4, 0), "[1, 3, 1]");
    assert_string_equal(shape_at(build_matmul(g, x, INPUT(c, n(9))), 3, 4, 4), "[2, 3, 9]");
    verify_at(3, 4, 5);
    assert_error(error, ARGUMENT, "rows of size 4 cannot be multiplied by columns of size 5");
}

TEST(the_checks_of_a_branch_hold_only_when_it_is_taken) {
    begin();
    g->cursor.guard = sym_less(g, a, b);
    graph_require(g, SYM_ZERO, "%lld is less than %lld", a, b);
    assert_true(verify_at(2, 1, 0));
    verify_at(1, 2, 0);
    assert_error(error, ARGUMENT, "1 is less than 2");
}

TEST(nonsense_fails_the_graph_and_later_builders_are_harmless) {
    begin();
    Node *x = INPUT(a, b);
    build_permute(g, x, ORDER(1, 1));
    assert_error(error, FORMAT, "repeats axis 1");
    build_unsqueeze(g, INPUT(a, a, a, a, a, a, a, a), 0);
    assert_error(error, UNSUPPORTED, "more than 8 axes");

    Node *broken = build_select(g, x, 2, SYM_ZERO);
    size_t count = g->nodes.count;
    build_mean(g, build_matmul(g, build_flip(g, broken, 0), broken), 1);
    assert_int_equal(g->nodes.count, count);
    assert_error(error, FORMAT, "axis 2 is not one of a tensor of rank 2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_expressions_are_one_symbol_and_constants_fold),
        cmocka_unit_test(arithmetic_is_the_same_at_load_and_in_a_run),
        cmocka_unit_test(reals_round_as_in_python),
        cmocka_unit_test(either_side_broadcasts),
        cmocka_unit_test(a_reshape_infers_one_size),
        cmocka_unit_test(views_that_undo_each_other_vanish),
        cmocka_unit_test(a_slice_stays_within_its_axis),
        cmocka_unit_test(a_concat_adds_one_axis_and_checks_the_others),
        cmocka_unit_test(windows_count_as_in_pytorch),
        cmocka_unit_test(products_reductions_and_lookups_have_their_shapes),
        cmocka_unit_test(the_checks_of_a_branch_hold_only_when_it_is_taken),
        cmocka_unit_test(nonsense_fails_the_graph_and_later_builders_are_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
