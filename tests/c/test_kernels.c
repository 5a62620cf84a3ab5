/* Graphs built by hand against plain loops, at several sizes in one session. */
#include <math.h>

#include "rig.h"

static const int64_t BOUNDS[] = {2000, 2000};
/* Large, then small, so that anything stale shows; whole quads and not; one row and one column. */
static const int64_t MATRICES[][2] = {{3, 1030}, {300, 8}, {5, 7}, {1, 1}, {0, 4}, {3, 1030}};

typedef void (*RowFunction)(const float *row, int64_t width, float *result);

/* Checks a graph of one matrix, whose result has as many rows. */
static void check_rows(Rig *rig, Node *output, RowFunction function, bool is_reduced,
                       double tolerance) {
    rig_compile(rig, output);
    for (size_t i = 0; i < COUNT_OF(MATRICES); i++) {
        int64_t rows = MATRICES[i][0];
        int64_t width = MATRICES[i][1];
        pteron_tensor x = rig_random(rig, MATRICES[i], 2);
        pteron_tensor y = rig_zeros(rig, COUNTED_SIZES(rows, is_reduced ? 1 : width));
        for (int64_t row = 0; row < rows; row++)
            function(floats(x) + row * width, width, floats(y) + row * y.shape[1]);
        assert_true(rig_gives(rig, &x, &y, tolerance));
    }
    rig_end(rig);
}

static Node *begin_with_matrix(Rig *rig, void **state) {
    rig_begin(rig, state);
    return rig_input(rig, BOUNDS, 2);
}

static void sum(const float *row, int64_t width, float *result) {
    for (int64_t i = 0; i < width; i++)
        *result += row[i];
}

TEST(a_sum_along_rows) {
    Rig rig;
    Node *x = begin_with_matrix(&rig, state);
    check_rows(&rig, build_reduce(rig.g, x, OP_ADD, 2), sum, true, 0);
}

static void running_sum(const float *row, int64_t width, float *result) {
    for (int64_t i = 0; i < width; i++)
        result[i] = row[i] + (i ? result[i - 1] : 0);
}

TEST(a_running_sum) {
    Rig rig;
    Node *x = begin_with_matrix(&rig, state);
    check_rows(&rig, build_running_sum(rig.g, x, 1), running_sum, false, 0);
}

/* Each value weighs 1, so the cutoff is the goal's place from the top. */
TEST(a_cutoff_in_a_row_longer_than_a_workgroup_takes_at_once) {
    enum { LENGTH = 9001, SHUFFLE = 7919, ZERO_AT = 4500 };
    const int64_t goals[] = {1, 1234, 7777, LENGTH};
    for (size_t i = 0; i < COUNT_OF(goals); i++) {
        Rig rig;
        rig_begin(&rig, state);
        Graph *g = rig.g;
        Node *x = rig_fixed_input(&rig, COUNTED_SIZES(LENGTH));
        Node *cutoff = build_cutoff(g, x, build_integer(g, 1), sym_int(g, goals[i]));
        rig_compile(&rig, build_unsqueeze(g, cutoff, 0));
        pteron_tensor input = rig_zeros(&rig, COUNTED_SIZES(LENGTH));
        for (int at = 0; at < LENGTH; at++)
            floats(input)[at] = (float)(at * SHUFFLE % LENGTH - ZERO_AT) / 999;
        pteron_tensor expected = rig_zeros(&rig, COUNTED_SIZES(1));
        floats(expected)[0] = (float)(LENGTH - goals[i] - ZERO_AT) / 999;
        assert_true(rig_gives(&rig, &input, &expected, 0));
        rig_end(&rig);
    }
}

static void softmax(const float *row, int64_t width, float *result) {
    double total = 0;
    for (int64_t i = 0; i < width; i++)
        total += exp((double)row[i]);
    for (int64_t i = 0; i < width; i++)
        result[i] = (float)(exp((double)row[i]) / total);
}

/* The authors of Threefry publish 0x6b200159 as its first word for a key and a counter of 0. */
TEST(random_numbers_are_threefrys) {
    Rig rig;
    rig_begin(&rig, state);
    Graph *g = rig.g;
    Node *x = rig_input(&rig, COUNTED_SIZES(1));
    rig_compile(&rig, build_uniform(g, (Sym[]){SYM_ZERO, SYM_ZERO}, x->shape));
    pteron_tensor input = rig_zeros(&rig, COUNTED_SIZES(1));
    pteron_tensor expected = rig_zeros(&rig, COUNTED_SIZES(1));
    floats(expected)[0] = ((0x6b200159 >> 9) + 0.5F) * 0x1p-23F;
    assert_true(rig_gives(&rig, &input, &expected, 0));
    rig_end(&rig);
}

TEST(a_softmax) {
    Rig rig;
    Node *x = begin_with_matrix(&rig, state);
    check_rows(&rig, build_normalize(rig.g, x, NORMALIZE_SOFTMAX, 2, SYM_ZERO), softmax, false,
               1e-6);
}

static void mirrored_product(const float *row, int64_t width, float *result) {
    for (int64_t i = 0; i < width; i++)
        result[i] = fmaxf(row[width - 1 - i] * row[0] + row[i], 0);
}

TEST(a_chain_of_maps_over_views) {
    Rig rig;
    Node *x = begin_with_matrix(&rig, state);
    Graph *g = rig.g;
    Node *first = build_slice(g, x, 1, SYM_ZERO, SYM_ONE, 1);
    Node *y = build_binary(g, OP_ADD, build_binary(g, OP_MUL, build_flip(g, x, 1), first), x);
    check_rows(&rig, build_unary(g, OP_RELU, y), mirrored_product, false, 0);
}

TEST(a_minimum_down_columns) {
    Rig rig;
    Node *matrix = begin_with_matrix(&rig, state);
    rig_compile(&rig, build_reduce(rig.g, matrix, OP_MINIMUM, 1));
    for (size_t i = 0; i < COUNT_OF(MATRICES); i++) {
        int64_t width = MATRICES[i][1];
        if (MATRICES[i][0] == 0) continue;
        pteron_tensor x = rig_random(&rig, MATRICES[i], 2);
        pteron_tensor y = rig_zeros(&rig, COUNTED_SIZES(1, width));
        for (int64_t at = 0; at < MATRICES[i][0] * width; at++)
            floats(y)[at % width] =
                fminf(floats(x)[at], at < width ? INFINITY : floats(y)[at % width]);
        assert_true(rig_gives(&rig, &x, &y, 0));
    }
    rig_end(&rig);
}

TEST(concats_that_extend_each_other_hold_every_part) {
    Rig rig;
    Node *matrix = begin_with_matrix(&rig, state);
    Graph *g = rig.g;
    Node *parts[4] = {matrix, build_unary(g, OP_NEG, matrix)};
    Node *pair = build_concat(g, parts, 2, 1);
    parts[2] = build_unary(g, OP_RELU, pair);
    parts[3] = matrix;
    rig_compile(&rig, build_concat(g, parts, 4, 1));
    for (size_t i = 0; i < COUNT_OF(MATRICES); i++) {
        int64_t width = MATRICES[i][1];
        pteron_tensor x = rig_random(&rig, MATRICES[i], 2);
        pteron_tensor y = rig_zeros(&rig, COUNTED_SIZES(MATRICES[i][0], 5 * width));
        for (int64_t at = 0; at < MATRICES[i][0] * width; at++) {
            float value = floats(x)[at];
            float copies[] = {value, -value, fmaxf(value, 0), fmaxf(-value, 0), value};
            for (int part = 0; part < 5; part++)
                floats(y)[(at / width * 5 + part) * width + at % width] = copies[part];
        }
        assert_true(rig_gives(&rig, &x, &y, 0));
    }
    rig_end(&rig);
}

TEST(a_concat_that_is_an_output_is_written_in_place) {
    Rig rig;
    rig_begin(&rig, state);
    Node *vector = rig_fixed_input(&rig, COUNTED_SIZES(5));
    Node *parts[] = {vector, build_unary(rig.g, OP_NEG, vector)};
    rig_compile(&rig, build_concat(rig.g, parts, 2, 0));
    pteron_tensor x = rig_random(&rig, COUNTED_SIZES(5));
    pteron_tensor y = rig_zeros(&rig, COUNTED_SIZES(10));
    for (int at = 0; at < 10; at++)
        floats(y)[at] = at < 5 ? floats(x)[at] : -floats(x)[at - 5];
    assert_true(rig_gives(&rig, &x, &y, 0));
    assert_int_equal(pteron_session_last_run(rig.session)->dispatches, 2);
    rig_end(&rig);
}

TEST(a_loop_that_the_adapter_would_cut_is_refused) {
    Rig rig;
    rig_begin(&rig, state);
    Pipelines *pipelines = &rig.model.device->pipelines;
    assert_int_equal(pipelines->most_turns, 0); /* or no other test here could be trusted */
    rig_compile(&rig, build_running_sum(rig.g, rig_input(&rig, COUNTED_SIZES(1 << 20)), 0));
    pteron_tensor few = rig_zeros(&rig, COUNTED_SIZES(1000));
    pteron_tensor many = rig_zeros(&rig, COUNTED_SIZES(1 << 20));
    pipelines->most_turns = 10000;
    pteron_session_run(rig.session, NULL, &many, 1, &(pteron_tensor){0}, 1, &rig.error);
    assert_error(rig.error, UNSUPPORTED, "silently ends loops after 10000 turns");
    assert_true(rig_gives(&rig, &few, &few, 0));
    pipelines->most_turns = 0;
    rig_end(&rig);
}

TEST(outputs_that_no_buffer_can_hold_are_refused) {
    enum { ROWS = 1 << 14, COLS = 1 << 10 };
    Rig rig;
    rig_begin(&rig, state);
    Graph *g = rig.g;
    Node *row = rig_fixed_input(&rig, COUNTED_SIZES(COLS));
    Node *many = build_expand(g, row, SHAPE(sym_int(g, ROWS), sym_int(g, COLS)));
    uint64_t limit = gpu_info(rig.model.device->gpu)->max_buffer_bytes;
    size_t count = limit / sizeof(float[ROWS][COLS]) + 1;
    for (size_t i = 1; i < count; i++)
        rig_output(&rig, many);
    rig_compile(&rig, many);
    pteron_tensor x = rig_zeros(&rig, COUNTED_SIZES(COLS));
    pteron_tensor *outputs = ARENA_NEW(g->arena, pteron_tensor, count);
    pteron_session_run(rig.session, NULL, &x, 1, outputs, count, &rig.error);
    assert_error(rig.error, UNSUPPORTED, "bytes together");
    rig_end(&rig);
}

/* The parts' means differ, and are far from 0 beside the spread. */
TEST(a_few_long_rows_are_normalized_in_parts) {
    enum { ROWS = 3, LENGTH = 20011 };
    Rig rig;
    rig_begin(&rig, state);
    Node *rows = rig_fixed_input(&rig, COUNTED_SIZES(ROWS, LENGTH));
    rig_compile(&rig, build_normalize(rig.g, rows, NORMALIZE_LAYER, 1U << 1, SYM_ONE));
    pteron_tensor x = rig_random(&rig, COUNTED_SIZES(ROWS, LENGTH));
    pteron_tensor y = rig_zeros(&rig, COUNTED_SIZES(ROWS, LENGTH));
    for (int first = 0; first < ROWS * LENGTH; first += LENGTH) {
        float *row = &floats(x)[first];
        double mean = 0;
        double variance = 0;
        for (int i = 0; i < LENGTH; i++)
            mean += (row[i] += 1000 + (float)i / 512) / (double)LENGTH;
        for (int i = 0; i < LENGTH; i++)
            variance += (row[i] - mean) * (row[i] - mean) / LENGTH;
        for (int i = 0; i < LENGTH; i++)
            floats(y)[first + i] = (float)((row[i] - mean) / sqrt(variance + 1));
    }
    assert_true(rig_gives(&rig, &x, &y, 3e-5));
    assert_int_equal(rig.session->report.dispatches, 2);
    rig_end(&rig);
}

/* With one key, its value is the result. */
TEST(a_head_can_be_as_wide_as_the_limit_and_no_wider) {
    for (int64_t width = MAX_HEAD_WIDTH; width <= MAX_HEAD_WIDTH + 1; width++) {
        Rig rig;
        rig_begin(&rig, state);
        Node *head = rig_fixed_input(&rig, COUNTED_SIZES(1, 1, 1, width));
        rig_compile(&rig, build_attention(rig.g, head, head, head, NULL, SYM_ONE, NULL));
        pteron_tensor x = rig_random(&rig, COUNTED_SIZES(1, 1, 1, width));
        if (width == MAX_HEAD_WIDTH) {
            assert_true(rig_gives(&rig, &x, &x, 1e-5));
        } else {
            pteron_session_run(rig.session, NULL, &x, 1, &(pteron_tensor){0}, 1, &rig.error);
            assert_error(rig.error, UNSUPPORTED, "wider than 512");
        }
        rig_end(&rig);
    }
}

TEST(a_product_takes_its_bias_and_activation_through_a_transpose) {
    enum { ROWS = 6, DEPTH = 12, COLS = 8 };
    Rig rig;
    rig_begin(&rig, state);
    Graph *g = rig.g;
    Node *left = rig_fixed_input(&rig, COUNTED_SIZES(ROWS, DEPTH));
    Node *right = rig_fixed_input(&rig, COUNTED_SIZES(DEPTH, COLS));
    Node *bias = rig_fixed_input(&rig, COUNTED_SIZES(ROWS));
    Node *turned = build_transpose(g, build_matmul(g, left, right), 0, 1);
    rig_compile(&rig, build_unary(g, OP_RELU, build_binary(g, OP_ADD, turned, bias)));

    pteron_tensor x[] = {rig_random(&rig, COUNTED_SIZES(ROWS, DEPTH)),
                         rig_random(&rig, COUNTED_SIZES(DEPTH, COLS)),
                         rig_random(&rig, COUNTED_SIZES(ROWS))};
    pteron_tensor y = rig_zeros(&rig, COUNTED_SIZES(COLS, ROWS));
    for (int at = 0; at < COLS * ROWS; at++) {
        float total = floats(x[2])[at % ROWS];
        for (int k = 0; k < DEPTH; k++)
            total += floats(x[0])[at % ROWS * DEPTH + k] * floats(x[1])[k * COLS + at / ROWS];
        floats(y)[at] = fmaxf(total, 0);
    }
    assert_true(rig_gives(&rig, x, &y, 0));
    assert_int_equal(pteron_session_last_run(rig.session)->dispatches, 1);
    rig_end(&rig);
}

TEST(a_size_that_depends_on_data_takes_a_second_stage) {
    Rig rig;
    rig_begin(&rig, state);
    Graph *g = rig.g;
    Node *vector = rig_fixed_input(&rig, COUNTED_SIZES(50));
    Node *is_positive = build_binary(g, OP_GT, vector, build_float(g, 0));
    Node *negated = build_unary(g, OP_NEG, vector);
    Sym count = build_item(g, build_reduce(g, is_positive, OP_ADD, 1), SYM_ZERO);
    rig_compile(&rig, build_slice(g, negated, 0, SYM_ZERO, count, 1));
    for (int run = 0; run < 4; run++) {
        pteron_tensor x = rig_random(&rig, COUNTED_SIZES(50));
        int positives = 0;
        for (int i = 0; i < 50; i++)
            positives += floats(x)[i] > 0;
        pteron_tensor y = rig_zeros(&rig, COUNTED_SIZES(positives));
        for (int i = 0; i < positives; i++)
            floats(y)[i] = -floats(x)[i];
        assert_true(rig_gives(&rig, &x, &y, 0));
        assert_int_equal(pteron_session_last_run(rig.session)->readbacks, 2);
    }
    rig_end(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sum_along_rows),
        cmocka_unit_test(a_running_sum),
        cmocka_unit_test(random_numbers_are_threefrys),
        cmocka_unit_test(a_cutoff_in_a_row_longer_than_a_workgroup_takes_at_once),
        cmocka_unit_test(a_softmax),
        cmocka_unit_test(a_chain_of_maps_over_views),
        cmocka_unit_test(a_minimum_down_columns),
        cmocka_unit_test(concats_that_extend_each_other_hold_every_part),
        cmocka_unit_test(a_concat_that_is_an_output_is_written_in_place),
        cmocka_unit_test(a_loop_that_the_adapter_would_cut_is_refused),
        cmocka_unit_test(a_few_long_rows_are_normalized_in_parts),
        cmocka_unit_test(a_head_can_be_as_wide_as_the_limit_and_no_wider),
        cmocka_unit_test(a_product_takes_its_bias_and_activation_through_a_transpose),
        cmocka_unit_test(a_size_that_depends_on_data_takes_a_second_stage),
    };
    const struct CMUnitTest limits[] = {
        cmocka_unit_test(outputs_that_no_buffer_can_hold_are_refused)};
    return cmocka_run_group_tests(limits, open_device_at_default_limits, close_device) +
           cmocka_run_group_tests(tests, open_device, close_device) +
           cmocka_run_group_tests(tests, open_device_at_default_limits, close_device);
}
