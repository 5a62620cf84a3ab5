/* A frame is so short that its Fourier transform is fastest as a product with the basis. */
#include "speech/spectrogram.h"

#include <math.h>

#include "graph/build.h"
#include "passes/passes.h"

enum {
    FRAME = 400,
    FREQUENCIES = FRAME / 2 + 1,
    PARTS = 2 * FREQUENCIES, /* real and imaginary, in turn */
};

/* These are in powers of ten. */
#define QUIETEST (-10.0)
#define DYNAMIC_RANGE 8.0

/* With a Hann window folded in. */
static void fill_basis(float *basis) {
    for (int n = 0; n < FRAME; n++) {
        double window = 0.5 - 0.5 * cos(2 * M_PI * n / FRAME);
        for (int part = 0; part < PARTS; part++) {
            int step = n * (part / 2) + part % 2 * (FRAME / 4); /* a quarter turn makes the sine */
            *basis++ = (float)(window * cos(2 * M_PI * (step % FRAME) / FRAME));
        }
    }
}

/* Slaney's scale is linear up to 1 kHz, which is 15 mels, and logarithmic from there. */
static double edge_hertz(int64_t edge, int64_t bins) {
    double growth = log(6.4) / 27;
    double top = 15 + log(PTERON_SAMPLE_RATE / 2000.0) / growth;
    double mel = top * (double)edge / (double)(bins + 1);
    return mel < 15 ? mel * 1000 / 15 : 1000 * exp(growth * (mel - 15));
}

/* Triangles of equal area. They weigh both parts of a frequency, and so sum its power too. */
static void fill_filters(float *filters, int64_t bins) {
    for (int64_t bin = 0; bin < bins; bin++) {
        double low = edge_hertz(bin, bins);
        double middle = edge_hertz(bin + 1, bins);
        double high = edge_hertz(bin + 2, bins);
        for (int64_t part = 0; part < PARTS; part++) {
            int64_t frequency = part / 2;
            double hertz = (double)frequency * PTERON_SAMPLE_RATE / FRAME;
            double height = fmin((hertz - low) / (middle - low), (high - hertz) / (high - middle));
            filters[part * bins + bin] = (float)(fmax(height, 0) * 2 / (high - low));
        }
    }
}

static Node *build_levels(Graph *g, Node *const *inputs, Sym frames) {
    Node *framed = build_restride(g, inputs[SPECTROGRAM_SAMPLES], SHAPE(frames, sym_int(g, FRAME)),
                                  (Sym[]){sym_int(g, HOP), SYM_ONE}, SYM_ZERO);
    Node *parts = build_matmul(g, framed, inputs[SPECTROGRAM_BASIS]);
    Node *power =
        build_matmul(g, build_binary(g, OP_MUL, parts, parts), inputs[SPECTROGRAM_FILTERS]);
    power = build_binary(g, OP_MAXIMUM, power, build_float(g, pow(10, QUIETEST)));
    return build_binary(g, OP_MUL, build_unary(g, OP_LOG, power), build_float(g, M_LOG10E));
}

static bool build(Spectrogram *s, Arena *arena, Error *error) {
    Graph *g = &s->method.graph;
    TRY(graph_init(g, arena, error));
    graph_begin_operator(g, (Origin){"spectrogram", 0, -1});
    Node *inputs[SPECTROGRAM_INPUTS];
    for (uint32_t i = 0; i < SPECTROGRAM_INPUTS; i++)
        inputs[i] = i < SPECTROGRAM_TENSORS ? build_input(g, &s->inputs[i])
                                            : build_number(g, build_number_input(g));

    Sym frames = sym_int(g, s->frames);
    Node *is_live = build_binary(g, OP_LT, build_iota(g, frames), inputs[SPECTROGRAM_LIVE_FRAMES]);
    Node *levels = build_transpose(g, build_levels(g, inputs, frames), 0, 1);
    Node *peak = build_where(g, is_live, levels, build_float(g, QUIETEST));
    peak = build_reduce(g, build_flatten(g, peak), OP_MAXIMUM, 1);
    peak = build_binary(g, OP_MAXIMUM, peak, inputs[SPECTROGRAM_PEAK]);
    levels = build_binary(g, OP_MAXIMUM, levels,
                          build_binary(g, OP_SUB, peak, build_float(g, DYNAMIC_RANGE)));
    Node *features = build_fma(g, levels, build_float(g, 0.25), build_float(g, 1));

    Port outputs[] = {
        {{PTERON_VALUE_TENSOR, PTERON_FLOAT32, 3, {1, s->bins, s->frames}},
         build_unsqueeze(g, build_where(g, is_live, features, build_float(g, 0)), 0)},
        {{PTERON_VALUE_TENSOR, PTERON_FLOAT32, 1, {1}}, peak},
    };
    TRY(LIST_PUSH(arena, &g->outputs, outputs[0]) && LIST_PUSH(arena, &g->outputs, outputs[1]));
    return graph_tidy(g) && optimize(g, (PassOptions){UINT64_MAX, .has_no_load = true}) &&
           graph_seal(g);
}

static bool make_inputs(Spectrogram *s, Arena *arena) {
    pteron_tensor *inputs = s->inputs;
    inputs[SPECTROGRAM_SAMPLES] =
        (pteron_tensor){PTERON_FLOAT32, 1, {(s->frames - 1) * HOP + FRAME}};
    inputs[SPECTROGRAM_BASIS] = (pteron_tensor){PTERON_FLOAT32, 2, {FRAME, PARTS}};
    inputs[SPECTROGRAM_FILTERS] = (pteron_tensor){PTERON_FLOAT32, 2, {PARTS, s->bins}};
    for (int i = 0; i < SPECTROGRAM_TENSORS; i++) {
        inputs[i].size = sizeof(float) * (size_t)count_of(&inputs[i]);
        TRY(inputs[i].data = arena_alloc(arena, 1, inputs[i].size));
    }
    for (int i = SPECTROGRAM_TENSORS; i < SPECTROGRAM_INPUTS; i++)
        inputs[i] = (pteron_tensor){PTERON_FLOAT64, .data = &s->numbers[i], .size = sizeof(double)};
    fill_basis(inputs[SPECTROGRAM_BASIS].data);
    fill_filters(inputs[SPECTROGRAM_FILTERS].data, s->bins);
    return true;
}

bool spectrogram_open(Spectrogram *s, pteron_model *model, int64_t bins, int64_t frames,
                      Arena *arena, Error *error) {
    *s = (Spectrogram){bins, frames};
    TRY(make_inputs(s, arena) && build(s, arena, error) &&
        session_create(model, &s->method, 1, &s->session, error));
    return (s->features.buffer = workspace_add_buffer(&s->session->workspace));
}

void spectrogram_close(Spectrogram *s) {
    pteron_session_release(s->session);
}

void spectrogram_forget_peak(Spectrogram *s) {
    s->peak = QUIETEST;
}

/* Frames are centered, so the outer ones see the recording mirrored at its ends. */
static float sample_at(const Recording *recording, int64_t at) {
    if (at < 0) at = -at;
    if (at >= recording->length) at = 2 * (recording->length - 1) - at;
    return at >= 0 && at < recording->count ? recording->samples[at] : 0;
}

static void describe_run(Spectrogram *s, const Recording *recording, int64_t first_frame) {
    const pteron_tensor *window = &s->inputs[SPECTROGRAM_SAMPLES];
    for (int64_t i = 0; i < window->shape[0]; i++)
        ((float *)window->data)[i] = sample_at(recording, first_frame * HOP - FRAME / 2 + i);
    int64_t live_frames = MIN(recording->length / HOP - first_frame, s->frames);
    s->numbers[SPECTROGRAM_LIVE_FRAMES] = (double)live_frames;
    s->numbers[SPECTROGRAM_PEAK] = s->peak;
    s->outputs[1] = (pteron_tensor){.data = &s->peak, .size = sizeof s->peak};
    s->run = (Run){s->session,
                   .inputs = s->inputs,
                   .input_count = SPECTROGRAM_INPUTS,
                   .outputs = s->outputs,
                   .output_count = COUNT_OF(s->outputs),
                   .gpu_outputs = {&s->features, 1}};
}

bool spectrogram_compute(Spectrogram *s, const Recording *recording, int64_t first_frame,
                         Error *error) {
    if (!s->run.method) describe_run(s, recording, first_frame);
    return run_whole(&s->run, 0, error);
}
