/* Every tile of the matmul kernel against plain loops, though an adapter would choose only a few.
 * Sizes are primes or nearly, and span more than one tile of any shape. */
#include "kernels/tiles.h"
#include "rig.h"

static void assert_every_tile_gives(Rig *rig, const pteron_tensor *inputs, pteron_tensor expected) {
    int wrong = 0;
    rig->model.device->profile.has_fast_matrices = true;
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

static void check_product(void **state, int batch, int rows, int depth, int cols) {
    Rig rig;
    rig_begin(&rig, state);
    Node *left = rig_fixed_input(&rig, COUNTED_SIZES(batch, rows, depth));
    Node *right = rig_fixed_input(&rig, COUNTED_SIZES(batch, depth, cols));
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
    check_product(state, 2, 131, 277, 133);
}

TEST(a_4_bit_product) {
    enum { GROUP = 24, ROWS = 67, DEPTH = 264, COLS = 132, SCRAMBLE = 0x13579bdf };
    const int64_t shapes[][2] = {{ROWS, DEPTH}, {DEPTH / 8, COLS}, {DEPTH / GROUP, COLS}};
    Rig rig;
    rig_begin(&rig, state);
    Graph *g = rig.g;
    Node *nodes[3];
    pteron_tensor x[3];
    for (int i = 0; i < 3; i++) {
        nodes[i] = rig_fixed_input(&rig, shapes[i], 2);
        x[i] = rig_random(&rig, shapes[i], 2);
    }
    Node *words = build_binary(g, OP_MUL, build_unary(g, OP_TO_INTEGER, nodes[1]),
                               build_integer(g, SCRAMBLE));
    rig_compile(&rig, build_matmul_q4(g, nodes[0], words, nodes[2]));

    pteron_tensor y = rig_zeros(&rig, COUNTED_SIZES(ROWS, COLS));
    for (int k = 0; k < DEPTH; k++) {
        for (int col = 0; col < COLS; col++) {
            uint32_t word = (uint32_t)(int)floats(x[1])[k / 8 * COLS + col] * SCRAMBLE;
            float level = (float)(word >> 4 * (k % 8) & 15) - 8;
            float weight = level * floats(x[2])[k / GROUP * COLS + col];
            for (int row = 0; row < ROWS; row++)
                floats(y)[row * COLS + col] += floats(x[0])[row * DEPTH + k] * weight;
        }
    }
    assert_every_tile_gives(&rig, x, y);
    rig_end(&rig);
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
        cmocka_unit_test(a_4_bit_product),
        cmocka_unit_test(a_grouped_convolution_of_ragged_sizes),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
