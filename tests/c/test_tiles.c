/* Every tile of the matmul kernel against plain loops, though an adapter would choose only a few.
 * Sizes are primes or nearly, and span more than one tile of any shape. */
#include "kernels/tiles.h"
#include "rig.h"

static void assert_every_tile_gives(Rig *rig, const pteron_tensor *inputs, pteron_tensor expected) {
    int wrong = 0;
    for (size_t i = 0; i < rig->g->nodes.count; i++)
        rig->g->nodes.items[i]->allows_half = true; /* which holds these numbers exactly */
    for (int tile = 1; tile <= tile_count(); tile++) {
        for (int splits = 1; splits <= 3 && rig_can_try(rig, tile); splits += 2) {
            rig_tune(rig, (Tuning){.tile = tile, .splits = splits});
            if (rig_gives(rig, inputs, &expected, 0)) continue;
            print_error("tile %d is wrong with %d splits\n", tile, splits);
            wrong++;
        }
    }
    assert_true(tile_count() > 0);
    assert_int_equal(wrong, 0);
}

/* A rig has no weights, so a state stands for them. */
static Node *stored_in_halves(Graph *g, Node *x) {
    Node *before = graph_add(g, (Node){PRIM_STATE, DTYPE_F32, x->shape}, NULL, 0);
    Node *after = build_update(g, before, x, 0, SYM_ZERO, 1);
    assert_true(LIST_PUSH(g->arena, &g->states, (State){before, after}));
    before->dtype = DTYPE_F16;
    return after;
}

/* With `in_halves`, matrix units take both operands as they are stored. */
static void check_product(void **state, int batch, int rows, int depth, int cols, bool in_halves) {
    Rig rig;
    rig_begin(&rig, state);
    Node *left = rig_fixed_input(&rig, COUNTED_SIZES(batch, rows, depth));
    Node *right = rig_fixed_input(&rig, COUNTED_SIZES(batch, depth, cols));
    if (in_halves) left = build_copy(rig.g, left);
    if (in_halves) right = stored_in_halves(rig.g, right);
    rig_compile(&rig, build_matmul(rig.g, left, right));

    pteron_tensor a = rig_random(&rig, COUNTED_SIZES(batch, rows, depth));
    pteron_tensor b = rig_random(&rig, COUNTED_SIZES(batch, depth, cols));
    pteron_tensor y = rig_zeros(&rig, COUNTED_SIZES(batch, rows, cols));
    for (int row = 0; row < batch * rows; row++)
        for (int k = 0; k < depth; k++)
            for (int col = 0; col < cols; col++)
                floats(y)[row * cols + col] +=
                    floats(a)[row * depth + k] * floats(b)[(row / rows * depth + k) * cols + col];
    assert_every_tile_gives(&rig, (pteron_tensor[]){a, b}, y);
    rig_end(&rig);
}

TEST(a_batched_product_of_ragged_sizes) {
    check_product(state, 2, 131, 277, 133, false);
}

TEST(a_product_of_operands_in_halves) {
    check_product(state, 1, 131, 136, 136, true);
}

typedef struct Format {
    bool is_packed;
    int groups;
    bool has_zero_points;
    int experts; /* or 0 */
} Format;

enum { DEPTH = 264, COLS = 132, SCRAMBLE = 0x13579bdf };
enum { LEFT, LEVELS, SCALES, ZERO_POINTS, EXPERTS, PARTS };

static float weight_at(Format format, const pteron_tensor *x, int matrix, int k, int col) {
    int group = (matrix * format.groups + k / (DEPTH / format.groups)) * COLS + col;
    int row = (matrix * DEPTH + k) / (format.is_packed ? 8 : 1);
    float level = floats(x[LEVELS])[row * COLS + col];
    if (format.is_packed) level = (float)((uint32_t)(int)level * SCRAMBLE >> 4 * (k % 8) & 15) - 8;
    if (format.has_zero_points) level -= floats(x[ZERO_POINTS])[group];
    return level * floats(x[SCALES])[group];
}

static Node *build_in_format(Graph *g, Format format, Node **nodes) {
    for (int i = LEFT; i < EXPERTS && !format.experts; i++)
        nodes[i] = build_select(g, nodes[i], 0, SYM_ZERO);
    Matrices matrices = {
        nodes[LEVELS], nodes[SCALES], format.has_zero_points ? nodes[ZERO_POINTS] : NULL,
        format.experts ? build_unary(g, OP_TO_INTEGER, nodes[EXPERTS]) : NULL, format.is_packed};
    if (format.is_packed)
        matrices.levels = build_binary(g, OP_MUL, build_unary(g, OP_TO_INTEGER, matrices.levels),
                                       build_integer(g, SCRAMBLE));
    Node *product = build_product(g, nodes[LEFT], matrices);
    return format.experts ? product : build_unsqueeze(g, product, 0);
}

/* Up to sixteen rows take the matrix-vector kernel, whatever the tile. */
static void check_format(void **state, Format format, int rows) {
    int batch = format.experts ? 3 : 1;
    int matrices = MAX(format.experts, 1);
    const int64_t shapes[PARTS][3] = {{batch, rows, DEPTH},
                                      {matrices, format.is_packed ? DEPTH / 8 : DEPTH, COLS},
                                      {matrices, format.groups, COLS},
                                      {matrices, format.groups, COLS},
                                      {batch, 1, 1}};
    Rig rig;
    rig_begin(&rig, state);
    Node *nodes[PARTS];
    pteron_tensor x[PARTS];
    for (int i = 0; i < PARTS; i++) {
        nodes[i] = rig_fixed_input(&rig, shapes[i], 3);
        x[i] = rig_random(&rig, shapes[i], 3);
    }
    rig_compile(&rig, build_in_format(rig.g, format, nodes));

    pteron_tensor y = rig_zeros(&rig, COUNTED_SIZES(batch, rows, COLS));
    for (int row = 0; row < batch * rows; row++) {
        int matrix = (matrices - 1 + row / rows * 2) % matrices;
        floats(x[EXPERTS])[row / rows] = (float)matrix;
        for (int at = 0; at < DEPTH * COLS; at++)
            floats(y)[row * COLS + at % COLS] += floats(x[LEFT])[row * DEPTH + at / COLS] *
                                                 weight_at(format, x, matrix, at / COLS, at % COLS);
    }
    if (rows > 16) {
        assert_every_tile_gives(&rig, x, y);
    } else {
        assert_true(rig_gives(&rig, x, &y, 0));
        assert_true(rig_ran(&rig, "matvec"));
    }
    rig_end(&rig);
}

TEST(a_4_bit_product) {
    check_format(state, (Format){.is_packed = true, .groups = 11}, 67);
}

TEST(experts_with_zero_points_in_groups_that_threads_straddle) {
    check_format(state, (Format){.groups = 44, .has_zero_points = true, .experts = 4}, 19);
}

TEST(a_few_rows_in_any_format) {
    for (int bits = 0; bits < 8; bits++) {
        Format format = {bits & 1, bits & 2 ? 11 : 1, bits & 4, bits % 3 ? 0 : 4};
        check_format(state, format, 1 + bits % 4);
    }
}

TEST(up_to_sixteen_rows_share_their_weights_on_a_gpu) {
    pteron_device *device = *state;
    DeviceProfile own = device->profile;
    device->profile = profile_of(&(pteron_adapter_info){.kind = PTERON_ADAPTER_DISCRETE});
    check_format(state, (Format){.is_packed = true, .groups = 11}, 3);
    check_format(state, (Format){.groups = 11, .has_zero_points = true, .experts = 4}, 7);
    check_format(state, (Format){.groups = 1}, 13);
    device->profile = own;
}

enum { BATCH = 2, GROUPS = 2, CHANNELS = 45, FILTERS = 67, HEIGHT = 17, WIDTH = 9 };
enum { KERNEL_Y = 3, KERNEL_X = 2, STRIDE_Y = 2, DILATION_X = 2, PADDING = 1 };
enum { OUT_HEIGHT = 9, OUT_WIDTH = 9 };

/* `image` and `filter` start at the first channel of their group. */
static float convolve_at(const float *image, const float *filter, int out_y, int out_x) {
    float sum = 0;
    for (int channel = 0; channel < CHANNELS; channel++) {
        for (int tap = 0; tap < KERNEL_Y * KERNEL_X; tap++, filter++) {
            int y = out_y * STRIDE_Y - PADDING + tap / KERNEL_X;
            int x = out_x - PADDING + tap % KERNEL_X * DILATION_X;
            if (y >= 0 && y < HEIGHT && x >= 0 && x < WIDTH)
                sum += image[(channel * HEIGHT + y) * WIDTH + x] * *filter;
        }
    }
    return sum;
}

TEST(a_grouped_convolution_of_ragged_sizes) {
    const int64_t image_sizes[] = {BATCH, GROUPS * CHANNELS, HEIGHT, WIDTH};
    const int64_t weight_sizes[] = {GROUPS * FILTERS, CHANNELS, KERNEL_Y, KERNEL_X};
    Rig rig;
    rig_begin(&rig, state);
    Window window = window_identity();
    window.stride[1] = sym_int(rig.g, STRIDE_Y);
    window.dilation[2] = sym_int(rig.g, DILATION_X);
    window.padding[1] = window.padding[2] = sym_int(rig.g, PADDING);
    Node *image = rig_fixed_input(&rig, image_sizes, 4);
    Node *weights = rig_fixed_input(&rig, weight_sizes, 4);
    rig_compile(&rig,
                build_convolution(rig.g, image, weights, (Convolution){window, .groups = GROUPS}));

    pteron_tensor x = rig_random(&rig, image_sizes, 4);
    pteron_tensor w = rig_random(&rig, weight_sizes, 4);
    pteron_tensor y =
        rig_zeros(&rig, COUNTED_SIZES(BATCH, GROUPS * FILTERS, OUT_HEIGHT, OUT_WIDTH));
    float *next = floats(y);
    for (int plane = 0; plane < BATCH * GROUPS * FILTERS; plane++) {
        const float *group = &floats(x)[plane / FILTERS * CHANNELS * HEIGHT * WIDTH];
        const float *filter =
            &floats(w)[plane % (GROUPS * FILTERS) * CHANNELS * KERNEL_Y * KERNEL_X];
        for (int at = 0; at < OUT_HEIGHT * OUT_WIDTH; at++)
            *next++ = convolve_at(group, filter, at / OUT_WIDTH, at % OUT_WIDTH);
    }
    assert_every_tile_gives(&rig, (pteron_tensor[]){x, w}, y);
    rig_end(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batched_product_of_ragged_sizes),
        cmocka_unit_test(a_product_of_operands_in_halves),
        cmocka_unit_test(a_4_bit_product),
        cmocka_unit_test(experts_with_zero_points_in_groups_that_threads_straddle),
        cmocka_unit_test(a_few_rows_in_any_format),
        cmocka_unit_test(up_to_sixteen_rows_share_their_weights_on_a_gpu),
        cmocka_unit_test(a_grouped_convolution_of_ragged_sizes),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
