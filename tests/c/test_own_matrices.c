/* Products on matrix units against float64, over the whole range of float32. */
#include <math.h>

#include "kernels/tiles.h"
#include "rig.h"

enum { ROWS = 71, DEPTH = 296, COLS = 72 };

/* Powers of ten by which the elements are scaled. */
typedef struct Scales {
    const char *name;
    double (*left)(int row, int k);
    double (*right)(int col, int k);
} Scales;

static double plain(int line, int k) {
    return (void)line, (void)k, 0;
}

static double huge(int line, int k) {
    return (void)line, (void)k, 30;
}

static double tiny(int line, int k) {
    return (void)line, (void)k, -30;
}

static double by_line(int line, int k) {
    return (void)k, line % 31 - 15;
}

static double rising(int line, int k) {
    return (void)line, k % 61 - 30;
}

static double falling(int line, int k) {
    return -rising(line, k);
}

/* Each line takes one element of the other matrix. */
static double one_hot(int line, int k) {
    return k == line ? 0 : -INFINITY;
}

static double alternating(int line, int k) {
    return (void)k, line % 2 * -20;
}

static const Scales SCALES[] = {
    {"plain", plain, plain},       {"huge", huge, plain},
    {"tiny", tiny, plain},         {"huge by tiny", huge, tiny},
    {"by line", by_line, by_line}, {"along the depth", rising, falling},
    {"selected", rising, one_hot}, {"tiny columns among others", plain, alternating},
};

enum { UNEVEN_QUADS = 5 }; /* the first of those in which neighbours differ in size */

static float random_real(double power) {
    return (float)(((double)random_below(1 << 24) / (1 << 23) - 1) * pow(10, power));
}

typedef struct Errors {
    double product;
    double plain_loop;
} Errors;

/* Root mean squares, of each error over the size of its sum's terms. */
static Errors errors_of(const float *a, const float *b, const float *y) {
    Errors errors = {0};
    for (int at = 0; at < ROWS * COLS; at++) {
        double exact = 0;
        double size = 0;
        float sum = 0;
        for (int k = 0; k < DEPTH; k++) {
            double term = (double)a[at / COLS * DEPTH + k] * b[k * COLS + at % COLS];
            exact += term;
            size += term * term;
            sum += (float)term;
        }
        errors.product += pow(y[at] - exact, 2) / size;
        errors.plain_loop += pow(sum - exact, 2) / size;
    }
    return (Errors){sqrt(errors.product / (ROWS * COLS)), sqrt(errors.plain_loop / (ROWS * COLS))};
}

static pteron_tensor run_on_units(Rig *rig, const pteron_tensor *inputs) {
    pteron_tensor y = {0};
    pteron_session_run(rig->session, NULL, inputs, 2, &y, 1, &rig->error);
    assert_no_error(rig->error);
    assert_true(rig_ran(rig, "matmul_units"));
    return y;
}

static void check_range(Rig *rig, double rounding, const Scales *scales) {
    pteron_tensor x[] = {rig_zeros(rig, COUNTED_SIZES(ROWS, DEPTH)),
                         rig_zeros(rig, COUNTED_SIZES(DEPTH, COLS))};
    for (int at = 0; at < ROWS * DEPTH; at++)
        floats(x[0])[at] = random_real(scales->left(at / DEPTH, at % DEPTH));
    for (int at = 0; at < DEPTH * COLS; at++)
        floats(x[1])[at] = random_real(scales->right(at % COLS, at / COLS));
    Errors errors = errors_of(floats(x[0]), floats(x[1]), floats(run_on_units(rig, x)));
    /* One term alone is rounded only once by a plain loop, and once for each operand here. */
    double allowed = fmax(errors.plain_loop, rounding);
    if (!(errors.product <= allowed))
        fail_msg("%s: the error is %g, and %g is allowed", scales->name, errors.product, allowed);
}

/* As in float32, they spoil their own rows and no others. */
static void check_infinity_and_nan(Rig *rig) {
    pteron_tensor x[] = {rig_random(rig, COUNTED_SIZES(ROWS, DEPTH)),
                         rig_random(rig, COUNTED_SIZES(DEPTH, COLS))};
    floats(x[0])[0] = INFINITY;
    floats(x[0])[DEPTH] = NAN;
    const float *y = floats(run_on_units(rig, x));
    for (int col = 0; col < COLS; col++) {
        float expected = INFINITY * floats(x[1])[col];
        assert_true(isnan(expected) ? isnan(y[col]) : y[col] == expected);
        assert_true(isnan(y[COLS + col]) && isfinite(y[2 * COLS + col]));
    }
}

static bool left_is_in_halves(const Rig *rig) {
    const Plan *plan = rig->session->held[0].stages[0].plans[0];
    return plan->dispatches[plan->count - 1].bindings[0]->dtype == DTYPE_F16;
}

/* A temporary in halves has one range for each quad, and bfloats for the quads beyond theirs. */
static void check_temporary(Rig *rig) {
    for (size_t i = 0; i < UNEVEN_QUADS; i++)
        check_range(rig, i == 0 ? 0x1p-11 : 0x1p-9, &SCALES[i]);
}

typedef enum Operands { IN_FLOATS, IN_A_TEMPORARY, COPIED_TO_HALVES } Operands;

static void check_tiles(void **state, Arithmetic arithmetic, Operands operands) {
    bool has_temporary = operands == IN_A_TEMPORARY;
    Rig rig;
    rig_begin(&rig, state);
    Node *left = rig_fixed_input(&rig, COUNTED_SIZES(ROWS, DEPTH));
    if (has_temporary) left = build_copy(rig.g, left);
    Node *right = rig_fixed_input(&rig, COUNTED_SIZES(DEPTH, COLS));
    Node *product = build_matmul(rig.g, left, right);
    product->allows_half = arithmetic == ARITHMETIC_HALF;
    rig_compile(&rig, product);
    int checked = 0;
    for (int tile = 1; tile <= tile_count(); tile++) {
        if (tile_numbered(tile)->arithmetic != arithmetic || !rig_can_try(&rig, tile)) continue;
        rig_tune(&rig, (Tuning){tile, 1, .halves_operands = operands == COPIED_TO_HALVES});
        for (size_t i = 0; i < COUNT_OF(SCALES) && !has_temporary; i++)
            check_range(&rig, arithmetic == ARITHMETIC_HALF ? 0x1p-11 : 0x1p-23, &SCALES[i]);
        if (has_temporary) check_temporary(&rig);
        check_infinity_and_nan(&rig);
        assert_int_equal(left_is_in_halves(&rig), operands != IN_FLOATS);
        checked++;
    }
    assert_true(checked > 0);
    rig_end(&rig);
}

TEST(by_default_they_are_as_exact_as_a_plain_loop) {
    check_tiles(state, ARITHMETIC_PRECISE, IN_FLOATS);
}

TEST(in_half_precision_they_keep_the_range_of_float32) {
    check_tiles(state, ARITHMETIC_HALF, IN_FLOATS);
}

TEST(so_does_a_temporary_in_halves) {
    check_tiles(state, ARITHMETIC_HALF, IN_A_TEMPORARY);
}

TEST(so_do_the_copies_that_a_large_product_makes) {
    check_tiles(state, ARITHMETIC_HALF, COPIED_TO_HALVES);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(by_default_they_are_as_exact_as_a_plain_loop),
        cmocka_unit_test(in_half_precision_they_keep_the_range_of_float32),
        cmocka_unit_test(so_does_a_temporary_in_halves),
        cmocka_unit_test(so_do_the_copies_that_a_large_product_makes),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
