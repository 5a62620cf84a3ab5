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
    void (*disturb)(const struct Problem *p, const pteron_tensor *x);
    bool has_temporaries; /* for keys and values, which tiles in halves then hold so */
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

/* Each column is held to its own largest value. Halves round each weight once. */
static bool has_close_columns(Rig *rig, const pteron_tensor *x, pteron_tensor y, double tolerance) {
    pteron_tensor got = {0};
    pteron_session_run(rig->session, NULL, x, rig->g->inputs.count, &got, 1, &rig->error);
    assert_no_error(rig->error);
    int64_t width = y.shape[3];
    for (int64_t col = 0; col < width; col++) {
        double largest = 0;
        for (int64_t at = col; at < count_of(&y); at += width)
            largest = fmax(largest, fabsf(floats(y)[at]));
        for (int64_t at = col; at < count_of(&y); at += width)
            ONLY_IF(fabsf(floats(got)[at] - floats(y)[at]) <= tolerance * largest);
    }
    return true;
}

static bool tile_is_right(Rig *rig, const pteron_tensor *x, pteron_tensor y, Tuning tuning) {
    Arithmetic arithmetic = attention_tile_numbered(tuning.attention_tile)->arithmetic;
    for (size_t i = 0; i < rig->g->nodes.count; i++)
        rig->g->nodes.items[i]->allows_half = arithmetic == ARITHMETIC_HALF;
    rig_tune(rig, tuning);
    if (arithmetic == ARITHMETIC_PLAIN) return rig_gives(rig, x, &y, 2e-5);
    return has_close_columns(rig, x, y, arithmetic == ARITHMETIC_HALF ? 0x1p-10 : 2e-6) &&
           rig_ran(rig, "attention_units");
}

/* A software adapter takes seconds to compile each tile on matrix units, and minutes for wide
 * heads.
 */
static bool can_try(const Rig *rig, int tile, const Problem *p) {
    const pteron_device *device = rig->model.device;
    Arithmetic arithmetic = attention_tile_numbered(tile)->arithmetic;
    if (arithmetic == ARITHMETIC_PLAIN) return !p->disturb;
    bool is_smallest = attention_tile_numbered(tile - 1)->arithmetic != arithmetic;
    bool is_wide = p->key_width > 64;
    if (is_wide && attention_tile_numbered(tile)->blocks > 1) return false; /* for its registers */
    return gpu_info(device->gpu)->matrix_size &&
           ((is_smallest && !is_wide) || !device->profile.is_cpu);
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
    if (p.disturb) p.disturb(&p, x);
    for (int i = 1; i < 3 && p.has_temporaries; i++)
        nodes[i] = build_copy(rig.g, nodes[i]);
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
        Tuning tuning = {.attention_tile = tile, .splits = splits};
        if (!can_try(&rig, tile, &p) || tile_is_right(&rig, x, y, tuning)) continue;
        print_error("tile %d is wrong with %d splits\n", tile, splits);
        wrong++;
    }
    assert_int_equal(wrong, 0);
    rig_end(&rig);
}

TEST(causal_with_shared_heads_of_ragged_widths) {
    check(state, (Problem){47, 203, .sharing = 3, 38, 21, .position = 101});
}

TEST(wide_heads_in_temporaries) {
    check(state,
          (Problem){37, 83, .sharing = 2, 128, 128, .position = 46, .has_temporaries = true});
}

/* The last batch has a query with only the lowest floats, and one that sees nothing at all. */
static float sliding_window(int batch, int time, int key) {
    if (batch == BATCH - 1 && time == 70) return -FLT_MAX;
    if (batch == BATCH - 1 && time == 3) return -INFINITY;
    int distance = 300 + time - key;
    float bias = time % 5 ? 0 : (float)distance / -16;
    return distance >= 0 && distance < 90 ? bias : batch ? -INFINITY : -FLT_MAX;
}

TEST(a_mask_that_hides_whole_tiles) {
    check(state, (Problem){133, 601, .sharing = 1, 16, 16, NOT_CAUSAL, sliding_window});
}

static void scale_all(pteron_tensor x, float factor) {
    for (int64_t i = 0; i < count_of(&x); i++)
        floats(x)[i] *= factor;
}

/* Scores rise along the keys, so that peaks move again and again. */
static void sharpen(const Problem *p, const pteron_tensor *x) {
    for (int64_t i = 0; i < count_of(&x[1]); i++) {
        int64_t factor = 1 + i / p->key_width / KEY_HEADS % p->keys / 4;
        floats(x[1])[i] *= (float)factor;
    }
}

static void enlarge_keys(const Problem *p, const pteron_tensor *x) {
    (void)p;
    scale_all(x[0], 0x1p-100F);
    scale_all(x[1], 0x1p100F);
}

static void enlarge_queries(const Problem *p, const pteron_tensor *x) {
    enlarge_keys(p, (pteron_tensor[]){x[1], x[0]});
}

static void enlarge_values(const Problem *p, const pteron_tensor *x) {
    (void)p;
    scale_all(x[2], 0x1p100F);
}

static void shrink_a_column(const Problem *p, const pteron_tensor *x) {
    for (int64_t i = 5; i < count_of(&x[2]); i += p->value_width)
        floats(x[2])[i] *= 0x1p-100F;
}

TEST(matrix_units_keep_the_range_of_float32) {
    Problem p = {70, 150, .sharing = 1, 16, 16, NOT_CAUSAL};
    void (*const disturbances[])(const Problem *, const pteron_tensor *) = {
        sharpen, enlarge_keys, enlarge_queries, enlarge_values, shrink_a_column};
    for (size_t i = 0; i < COUNT_OF(disturbances); i++) {
        p.disturb = disturbances[i];
        check(state, p);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(causal_with_shared_heads_of_ragged_widths),
        cmocka_unit_test(wide_heads_in_temporaries),
        cmocka_unit_test(a_mask_that_hides_whole_tiles),
        cmocka_unit_test(matrix_units_keep_the_range_of_float32),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
