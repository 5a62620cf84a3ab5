/* Every tile of the attention kernel against plain loops, at sizes that fill none of them. */
#include <float.h>
#include <math.h>

#include "kernels/attention_tiles.h"
#include "rig.h"

enum { BATCH = 2, KEY_HEADS = 2, NOT_CAUSAL = -1 };
#define SCALE (1.0 / 128)

typedef struct Problem {
    int times;
    int keys;
    int sharing;
    int key_width;
    int value_width;
    int position;
    float (*mask)(int batch, int time, int key); /* or NULL */
} Problem;

static double score_of(const Problem *p, const pteron_tensor *x, int row, int key) {
    int heads = KEY_HEADS * p->sharing;
    int time = row / heads % p->times;
    int batch = row / heads / p->times;
    if (p->position != NOT_CAUSAL && key > p->position + time) return -INFINITY;
    int key_row = (batch * p->keys + key) * KEY_HEADS + row % heads / p->sharing;
    double sum = 0;
    for (int d = 0; d < p->key_width; d++)
        sum += floats(x[0])[row * p->key_width + d] * floats(x[1])[key_row * p->key_width + d];
    return sum * SCALE + (p->mask ? p->mask(batch, time, key) : 0);
}

static void attend(const Problem *p, const pteron_tensor *x, int row, float *out_values) {
    double peak = -FLT_MAX;
    for (int key = 0; key < p->keys; key++)
        peak = fmax(peak, score_of(p, x, row, key));
    double total = 0;
    for (int key = 0; key < p->keys; key++)
        total += exp(score_of(p, x, row, key) - peak);
    int heads = KEY_HEADS * p->sharing;
    for (int key = 0; key < p->keys && total > 0; key++) {
        double weight = exp(score_of(p, x, row, key) - peak) / total;
        int key_row =
            (row / heads / p->times * p->keys + key) * KEY_HEADS + row % heads / p->sharing;
        for (int d = 0; d < p->value_width; d++)
            out_values[d] += (float)(weight * floats(x[2])[key_row * p->value_width + d]);
    }
}

static void check(void **state, Problem p) {
    int heads = KEY_HEADS * p.sharing;
    const int64_t shapes[][4] = {{BATCH, p.times, heads, p.key_width},
                                 {BATCH, p.keys, KEY_HEADS, p.key_width},
                                 {BATCH, p.keys, KEY_HEADS, p.value_width},
                                 {BATCH, 1, p.times, p.keys}};
    Rig rig;
    rig_begin(&rig, state);
    Node *nodes[4] = {0};
    pteron_tensor x[4];
    for (int i = 0; i < (p.mask ? 4 : 3); i++) {
        nodes[i] = rig_fixed_input(&rig, shapes[i], 4);
        x[i] = rig_random(&rig, shapes[i], 4);
    }
    for (int at = 0; p.mask && at < BATCH * p.times * p.keys; at++)
        floats(x[3])[at] = p.mask(at / p.keys / p.times, at / p.keys % p.times, at % p.keys);
    Sym position = sym_int(rig.g, p.position);
    rig_compile(&rig, build_attention(rig.g, nodes[0], nodes[1], nodes[2], nodes[3],
                                      sym_real(rig.g, SCALE),
                                      p.position == NOT_CAUSAL ? NULL : &position));

    pteron_tensor y = rig_zeros(&rig, COUNTED_SIZES(BATCH, p.times, heads, p.value_width));
    for (int row = 0; row < BATCH * p.times * heads; row++)
        attend(&p, x, row, &floats(y)[row * p.value_width]);
    int wrong = 0;
    for (int tile = 1; tile <= attention_tile_count(); tile++) {
        int splits = tile % 2 == (p.position == NOT_CAUSAL) ? 1 : 2; /* each tile meets both */
        rig_tune(&rig, (Tuning){.attention_tile = tile, .splits = splits});
        if (rig_gives(&rig, x, &y, 2e-5)) continue;
        print_error("tile %d is wrong with %d splits\n", tile, splits);
        wrong++;
    }
    assert_int_equal(wrong, 0);
    rig_end(&rig);
}

TEST(causal_with_shared_heads_of_ragged_widths) {
    check(state, (Problem){47, 203, .sharing = 3, 38, 21, .position = 101});
}

/* The last batch has a query with only the lowest floats, and one that sees nothing at all. */
static float sliding_window(int batch, int time, int key) {
    if (batch == BATCH - 1 && time == 70) return -FLT_MAX;
    if (batch == BATCH - 1 && time == 3) return -INFINITY;
    int distance = 300 + time - key;
    return distance >= 0 && distance < 90 ? (float)distance / -16 : batch ? -INFINITY : -FLT_MAX;
}

TEST(a_mask_that_hides_whole_tiles) {
    check(state, (Problem){133, 601, .sharing = 1, 16, 16, NOT_CAUSAL, sliding_window});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(causal_with_shared_heads_of_ragged_widths),
        cmocka_unit_test(a_mask_that_hides_whole_tiles),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
