/* Graphs so long that a search is cut short to keep loading linear. They must still be right. */
#include "rig.h"

enum { WIDTH = 4 };

TEST(a_long_chain_of_views) {
    enum { STEPS = 200 };
    Rig rig;
    rig_begin(&rig, state);
    Node *x = rig_fixed_input(&rig, COUNTED_SIZES(STEPS + WIDTH));
    for (int left = STEPS + WIDTH - 1; left >= WIDTH; left--)
        x = build_flip(rig.g, build_slice(rig.g, x, 0, SYM_ONE, sym_int(rig.g, left), 1), 0);
    rig_compile(&rig, x);

    pteron_tensor input = rig_random(&rig, COUNTED_SIZES(STEPS + WIDTH));
    pteron_tensor expected = rig_zeros(&rig, COUNTED_SIZES(WIDTH));
    for (int i = 0; i < WIDTH; i++)
        floats(expected)[i] = floats(input)[STEPS / 2 + i];
    assert_true(rig_gives(&rig, &input, &expected, 0));
    rig_end(&rig);
}

TEST(a_long_chain_of_choices) {
    enum { STEPS = 200 };
    Rig rig;
    rig_begin(&rig, state);
    Graph *g = rig.g;
    Node *x = rig_input(&rig, COUNTED_SIZES(WIDTH));
    Node *negated = build_unary(g, OP_NEG, x);
    Sym is_full = sym_equal(g, size_of(g, x, 0), sym_int(g, WIDTH));
    for (int i = 0; i < STEPS; i++)
        x = build_choose(g, is_full, x, negated);
    rig_compile(&rig, x);

    for (int64_t width = WIDTH - 1; width <= WIDTH; width++) {
        pteron_tensor input = rig_random(&rig, &width, 1);
        pteron_tensor expected = rig_zeros(&rig, &width, 1);
        for (int i = 0; i < width; i++)
            floats(expected)[i] = width == WIDTH ? floats(input)[i] : -floats(input)[i];
        assert_true(rig_gives(&rig, &input, &expected, 0));
    }
    rig_end(&rig);
}

TEST(concats_that_nest_deep_and_wide) {
    enum { COUNT = 300, PAIR = 2 * WIDTH, LENGTH = COUNT * (WIDTH + PAIR) };
    Rig rig;
    rig_begin(&rig, state);
    Graph *g = rig.g;
    Node *x = rig_fixed_input(&rig, COUNTED_SIZES(WIDTH));
    Node *parts[1 + COUNT] = {x};
    for (int i = 1; i < COUNT; i++)
        parts[0] = build_concat(g, (Node *[]){parts[0], x}, 2, 0);
    for (int i = 1; i <= COUNT; i++)
        parts[i] = build_concat(g, (Node *[]){x, build_unary(g, OP_NEG, x)}, 2, 0);
    rig_compile(&rig, build_concat(g, parts, 1 + COUNT, 0));

    pteron_tensor input = rig_random(&rig, COUNTED_SIZES(WIDTH));
    pteron_tensor expected = rig_zeros(&rig, COUNTED_SIZES(LENGTH));
    for (int i = 0; i < LENGTH; i++) {
        bool is_negated = i >= COUNT * WIDTH && (i - COUNT * WIDTH) % PAIR >= WIDTH;
        floats(expected)[i] = (is_negated ? -1.0F : 1.0F) * floats(input)[i % WIDTH];
    }
    assert_true(rig_gives(&rig, &input, &expected, 0));
    rig_end(&rig);
}

TEST(more_live_tensors_than_open_buffers) {
    enum { COUNT = 1100 };
    Rig rig;
    rig_begin(&rig, state);
    Graph *g = rig.g;
    Node *kept[COUNT];
    Node *x = rig_fixed_input(&rig, COUNTED_SIZES(WIDTH));
    for (int i = 0; i < COUNT; i++)
        x = kept[i] = build_binary(g, OP_ADD, x, build_float(g, 1));
    x = build_flip(g, x, 0);
    for (int i = COUNT; i-- > 0;)
        x = build_binary(g, OP_ADD, x, kept[i]);
    rig_compile(&rig, x);

    pteron_tensor input = rig_random(&rig, COUNTED_SIZES(WIDTH));
    pteron_tensor expected = rig_zeros(&rig, COUNTED_SIZES(WIDTH));
    for (int i = 0; i < WIDTH; i++)
        floats(expected)[i] =
            floats(input)[WIDTH - 1 - i] + COUNT + COUNT * (floats(input)[i] + (COUNT + 1) / 2.0F);
    assert_true(rig_gives(&rig, &input, &expected, 0));
    rig_end(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_chain_of_views),
        cmocka_unit_test(a_long_chain_of_choices),
        cmocka_unit_test(concats_that_nest_deep_and_wide),
        cmocka_unit_test(more_live_tensors_than_open_buffers),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
