#include "llm/sampler.h"

#include <float.h>
#include <math.h>

#include "base/random.h"
#include "passes/passes.h"

/* Chances are summed as integers, in which the order of the sum does not matter. */
#define WHOLE_CHANCE 0x1p30

enum { ALL = 1 }; /* the one axis of the logits */
enum { NO_CHOICE = -1 };

/* NO_CHOICE if the largest is NaN, or nothing is above minus infinity. */
static Node *position_of_largest(Graph *g, Node *x) {
    Node *largest = build_reduce(g, x, OP_MAXIMUM, ALL);
    Node *is_senseless = build_binary(g, OP_OR, build_unary(g, OP_IS_NAN, largest),
                                      build_binary(g, OP_LT, largest, build_float(g, -FLT_MAX)));
    return build_where(g, is_senseless, build_integer(g, NO_CHOICE),
                       build_position_of(g, x, largest, ALL));
}

/* If `applies`, drops all but the largest scores whose weights reach the goal. */
static Node *keep_largest(Graph *g, Node *scores, Sym applies, bool by_chance, Sym goal) {
    Sym outer = g->cursor.guard;
    g->cursor.guard = sym_and(g, outer, applies);
    Node *weights = build_integer(g, 1);
    if (by_chance) {
        weights = build_normalize(g, scores, NORMALIZE_SOFTMAX, ALL, SYM_ZERO);
        weights = build_unary(g, OP_ROUND,
                              build_binary(g, OP_MUL, weights, build_float(g, WHOLE_CHANCE)));
    }
    Node *is_dropped = build_binary(g, OP_LT, scores, build_cutoff(g, scores, weights, goal));
    Node *kept = build_where(g, is_dropped, build_float(g, -INFINITY), scores);
    g->cursor.guard = outer;
    return build_choose(g, applies, kept, scores);
}

/* The largest of the scores plus Gumbel noise is a draw from their softmax. */
static Node *draw(Graph *g, Node *logits, const Sym *numbers) {
    Node *scores = build_binary(g, OP_SUB, logits, build_reduce(g, logits, OP_MAXIMUM, ALL));
    scores = build_binary(g, OP_DIV, scores, build_number(g, numbers[SAMPLER_TEMPERATURE]));
    Sym top_k = numbers[SAMPLER_TOP_K];
    Sym top_p = numbers[SAMPLER_TOP_P];
    scores = keep_largest(g, scores, sym_less(g, SYM_ZERO, top_k), false, top_k);
    scores = keep_largest(g, scores, sym_less(g, SYM_ZERO, top_p), true,
                          sym_unary(g, SYM_CEIL, sym_mul(g, top_p, sym_real(g, WHOLE_CHANCE))));

    Node *noise = build_uniform(g, &numbers[SAMPLER_KEY], logits->shape);
    noise = build_unary(g, OP_LOG, build_unary(g, OP_NEG, build_unary(g, OP_LOG, noise)));
    return position_of_largest(g, build_binary(g, OP_SUB, scores, noise));
}

bool sampler_build(Method *sampler, int64_t vocabulary_size, Arena *arena, Error *error) {
    Graph *g = &sampler->graph;
    TRY(graph_init(g, arena, error));
    graph_begin_operator(g, (Origin){"sample", 0, -1});
    TRY(LIST_PUSH(arena, &g->inputs,
                  (Port){{PTERON_VALUE_TENSOR, PTERON_FLOAT32, 1, {vocabulary_size}}}));
    Node *logits =
        graph_add(g, (Node){PRIM_INPUT, DTYPE_F32, SHAPE(sym_int(g, vocabulary_size))}, NULL, 0);
    Sym numbers[SAMPLER_INPUTS];
    for (uint32_t i = SAMPLER_TEMPERATURE; i < SAMPLER_INPUTS; i++) {
        TRY(LIST_PUSH(arena, &g->inputs, (Port){{PTERON_VALUE_NUMBER, PTERON_FLOAT64}}));
        numbers[i] = sym_leaf(&g->symbols, SYM_INPUT_ITEM, i, SYM_ZERO, true);
    }

    Sym is_random = sym_less(g, SYM_ZERO, numbers[SAMPLER_TEMPERATURE]);
    g->cursor.guard = is_random;
    Node *drawn = draw(g, logits, numbers);
    g->cursor.guard = sym_not(g, is_random);
    Node *likeliest = position_of_largest(g, logits);
    g->cursor.guard = SYM_ONE;
    Port token = {{PTERON_VALUE_TENSOR, PTERON_INT32, 1, {1}},
                  build_choose(g, is_random, drawn, likeliest)};
    TRY(LIST_PUSH(arena, &g->outputs, token) && graph_tidy(g));
    return optimize(g, (PassOptions){.max_binding_bytes = UINT64_MAX}) && graph_seal(g);
}

bool choice_start(Choice *choice, Workspace *upstream, Place logits,
                  const pteron_sampling_options *options, int64_t position, Error *error) {
    int64_t vocabulary_size =
        choice->session->methods[0].graph.inputs.items[SAMPLER_LOGITS].info.shape[0];
    double *numbers = choice->numbers;
    numbers[SAMPLER_TEMPERATURE] =
        options->temperature > 0 ? fmin(fmax(options->temperature, 1e-30), 1e30) : 0;
    numbers[SAMPLER_TOP_K] = options->top_k < vocabulary_size ? (double)options->top_k : 0;
    numbers[SAMPLER_TOP_P] = options->top_p < 1 ? options->top_p : 0;
    for (int word = 0; word < 2; word++)
        numbers[SAMPLER_KEY + word] = key_word(derive_key(options->seed, (uint64_t)position), word);
    for (int i = SAMPLER_TEMPERATURE; i < SAMPLER_INPUTS; i++)
        choice->inputs[i] =
            (pteron_tensor){PTERON_FLOAT64, .data = &numbers[i], .size = sizeof(double)};
    choice->inputs[SAMPLER_LOGITS] = (pteron_tensor){PTERON_FLOAT32, 1, {vocabulary_size}};
    choice->logits = logits;
    choice->output = (pteron_tensor){.data = &choice->token, .size = sizeof choice->token};

    choice->run = (Run){choice->session,
                        .inputs = choice->inputs,
                        .input_count = SAMPLER_INPUTS,
                        .outputs = &choice->output,
                        .output_count = 1,
                        .gpu_inputs = {&choice->logits, 1},
                        .upstream = upstream};
    return run_begin(&choice->run, 0, error);
}

Place choice_place(const Choice *choice) {
    return run_output_place(&choice->run, 0);
}

bool choice_finish(Choice *choice, Error *error) {
    if (!choice->run.read.buffer) return true;
    TRY(run_to_end(&choice->run, error));
    return choice->token != NO_CHOICE ||
           FAIL(error, ARGUMENT,
                "the model's logits hold NaN, or give no token a finite chance; check its weights, "
                "or find the operator at fault with compare");
}
