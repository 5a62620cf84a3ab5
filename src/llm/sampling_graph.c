#include "llm/sampling_graph.h"

#include <float.h>

#include "passes/passes.h"

/* Chances are summed as integers, in which the order of the sum does not matter. */
#define WHOLE_CHANCE 0x1p30

/* A score that no noise can lift to the largest, which is 0. */
#define NO_CHANCE (-1000.0)

enum { ALL = 1 }; /* the one axis of the logits */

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
    Node *kept = build_where(g, is_dropped, build_float(g, NO_CHANCE), scores);
    g->cursor.guard = outer;
    return build_choose(g, applies, kept, scores);
}

/* The largest of the scores plus Gumbel noise is a draw from their softmax. */
static Node *draw(Graph *g, Node *logits, const Sym *numbers) {
    Node *scores = build_binary(g, OP_SUB, logits, build_reduce(g, logits, OP_MAXIMUM, ALL));
    Sym temperature = numbers[SAMPLER_TEMPERATURE];
    Node *lowest = build_number(g, sym_mul(g, temperature, sym_real(g, NO_CHANCE)));
    scores = build_binary(g, OP_DIV, build_binary(g, OP_MAXIMUM, scores, lowest),
                          build_number(g, temperature));
    Sym top_k = numbers[SAMPLER_TOP_K];
    Sym top_p = numbers[SAMPLER_TOP_P];
    scores = keep_largest(g, scores, sym_less(g, SYM_ZERO, top_k), false, top_k);
    scores = keep_largest(g, scores, sym_less(g, SYM_ZERO, top_p), true,
                          sym_unary(g, SYM_CEIL, sym_mul(g, top_p, sym_real(g, WHOLE_CHANCE))));
    Sym least = numbers[SAMPLER_LEAST_SCORE];
    scores = build_where(g, build_binary(g, OP_LT, scores, build_number(g, least)),
                         build_float(g, NO_CHANCE), scores);

    Node *noise = build_uniform(g, &numbers[SAMPLER_KEY], logits->shape);
    noise = build_unary(g, OP_LOG, build_unary(g, OP_NEG, build_unary(g, OP_LOG, noise)));
    return position_of_largest(g, build_binary(g, OP_SUB, scores, noise));
}

/* Each branch runs only if its option is given, so that a plain choice pays for neither. */
static Node *adjust(Graph *g, Node *const *tensors, const Sym *numbers) {
    Node *logits = tensors[SAMPLER_LOGITS];
    Sym has_biases = g->cursor.guard = sym_less(g, SYM_ZERO, numbers[SAMPLER_HAS_BIASES]);
    Node *biased = build_binary(g, OP_ADD, logits, tensors[SAMPLER_BIASES]);
    g->cursor.guard = SYM_ONE;
    logits = build_choose(g, has_biases, biased, logits);

    Sym has_penalty = g->cursor.guard = sym_less(g, SYM_ZERO, numbers[SAMPLER_PENALTY]);
    Node *penalty = build_number(g, numbers[SAMPLER_PENALTY]);
    Node *lowered = build_where(g, build_binary(g, OP_LT, logits, build_float(g, 0)),
                                build_binary(g, OP_MUL, logits, penalty),
                                build_binary(g, OP_DIV, logits, penalty));
    Node *is_latest =
        build_binary(g, OP_EQ, build_iota(g, logits->shape.dims[0]), tensors[SAMPLER_LATEST]);
    Node *penalized =
        build_where(g, build_binary(g, OP_OR, tensors[SAMPLER_SEEN], is_latest), lowered, logits);
    g->cursor.guard = SYM_ONE;
    return build_choose(g, has_penalty, penalized, logits);
}

pteron_tensor sampling_tensor(int64_t vocabulary_size, uint32_t index) {
    return (pteron_tensor){index < SAMPLER_SEEN ? PTERON_FLOAT32 : PTERON_INT32,
                           1,
                           {index == SAMPLER_LATEST ? 1 : vocabulary_size}};
}

bool build_sampling_graph(Graph *g, int64_t vocabulary_size, Arena *arena, Error *error) {
    TRY(graph_init(g, arena, error));
    graph_begin_operator(g, (Origin){"sample", 0, -1});
    Node *tensors[SAMPLER_TENSORS];
    for (uint32_t i = 0; i < SAMPLER_TENSORS; i++) {
        pteron_tensor like = sampling_tensor(vocabulary_size, i);
        tensors[i] = build_input(g, &like);
    }
    Sym numbers[SAMPLER_INPUTS];
    for (uint32_t i = SAMPLER_TENSORS; i < SAMPLER_INPUTS; i++)
        numbers[i] = build_number_input(g);

    Node *logits = build_timestamp_rules(g, adjust(g, tensors, numbers), tensors[SAMPLER_LATEST],
                                         &numbers[SAMPLER_TIMESTAMPS]);
    Sym is_random = sym_less(g, SYM_ZERO, numbers[SAMPLER_TEMPERATURE]);
    g->cursor.guard = is_random;
    Node *drawn = draw(g, logits, numbers);
    g->cursor.guard = sym_not(g, is_random);
    Node *likeliest = position_of_largest(g, logits);
    g->cursor.guard = SYM_ONE;
    Port token = {{PTERON_VALUE_TENSOR, PTERON_INT32, 1, {1}},
                  build_choose(g, is_random, drawn, likeliest)};
    TRY(LIST_PUSH(arena, &g->outputs, token) && graph_tidy(g));
    return optimize(g, (PassOptions){UINT64_MAX, .has_no_load = true}) && graph_seal(g);
}
