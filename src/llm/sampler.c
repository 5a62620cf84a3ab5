#include "llm/sampler.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "passes/passes.h"

/* Chances are summed as integers, in which the order of the sum does not matter. */
#define WHOLE_CHANCE 0x1p30

/* A score that no noise can lift to the largest, which is 0. */
#define NO_CHANCE (-1000.0)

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

static pteron_tensor tensor_input(const Sampler *sampler, uint32_t index) {
    return (pteron_tensor){index < SAMPLER_SEEN ? PTERON_FLOAT32 : PTERON_INT32,
                           1,
                           {index == SAMPLER_LATEST ? 1 : sampler->vocabulary_size}};
}

static bool build(Sampler *sampler, Arena *arena, Error *error) {
    Graph *g = &sampler->method.graph;
    TRY(graph_init(g, arena, error));
    graph_begin_operator(g, (Origin){"sample", 0, -1});
    Node *tensors[SAMPLER_TENSORS];
    for (uint32_t i = 0; i < SAMPLER_TENSORS; i++) {
        pteron_tensor like = tensor_input(sampler, i);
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

/* It holds the buffers that the choices share. */
static Workspace *own_workspace(const Sampler *sampler) {
    return &sampler->choices[0].session->workspace;
}

bool sampler_open(Sampler *sampler, pteron_model *model, int64_t vocabulary_size, Arena *arena,
                  Error *error) {
    sampler->vocabulary_size = vocabulary_size;
    TRY(build(sampler, arena, error));
    for (int i = 0; i < CHOICES_IN_FLIGHT; i++)
        TRY(session_create(model, &sampler->method, 1, &sampler->choices[i].session, error));
    sampler->biases = workspace_add_buffer(own_workspace(sampler));
    sampler->seen = workspace_add_buffer(own_workspace(sampler));
    return sampler->biases && sampler->seen;
}

void sampler_close(Sampler *sampler) {
    sampler_drain(sampler, &(bool){false}, &(Error){0});
    for (int i = 0; i < CHOICES_IN_FLIGHT; i++)
        pteron_session_release(sampler->choices[i].session);
}

static bool check_biases(const Sampler *sampler, const pteron_sampling_options *options,
                         Error *error) {
    TRY(api_require(options->logit_biases || !options->logit_bias_count, "logit_biases", error));
    for (size_t i = 0; i < options->logit_bias_count; i++) {
        pteron_logit_bias each = options->logit_biases[i];
        if (each.token < 0 || each.token >= sampler->vocabulary_size)
            return FAIL(error, ARGUMENT,
                        "the logit bias names token %" PRId32
                        ", which is outside the vocabulary of %" PRId64
                        "; use the model's own tokenizer",
                        each.token, sampler->vocabulary_size);
        if (!(each.bias < INFINITY))
            return FAIL(error, ARGUMENT,
                        "the logit bias of token %" PRId32
                        " is %g; pass a finite number, or minus infinity to ban it",
                        each.token, each.bias);
    }
    return true;
}

static bool check_share(const char *name, double share, Error *error) {
    return (share >= 0 && share <= 1) ||
           FAIL(error, ARGUMENT, "%s is %g; pass a number from 0 to 1", name, share);
}

bool sampler_check_options(const Sampler *sampler, const pteron_sampling_options *options,
                           Error *error) {
    if (!isfinite(options->temperature) || options->temperature < 0)
        return FAIL(error, ARGUMENT, "the temperature is %g; pass 0 or more", options->temperature);
    if (options->top_k < 0)
        return FAIL(error, ARGUMENT, "top_k is negative; pass 0 to keep every token");
    if (!isfinite(options->repetition_penalty) || options->repetition_penalty < 0)
        return FAIL(error, ARGUMENT,
                    "repetition_penalty is %g; pass a number above 0, or 1 for none",
                    options->repetition_penalty);
    return check_share("top_p", options->top_p, error) &&
           check_share("min_p", options->min_p, error) && check_biases(sampler, options, error);
}

/* Factors stay where a logit's product with them is a float. */
static double within(double value, double limit) {
    return value > 0 ? fmin(fmax(value, 1 / limit), limit) : 0;
}

/* Takes over a word for each token. */
static bool upload_words(const Sampler *sampler, Buffer *buffer, void *words, Error *error) {
    Workspace *workspace = own_workspace(sampler);
    size_t size = sizeof(int32_t) * (size_t)sampler->vocabulary_size;
    bool has_room = workspace_reserve(workspace, buffer, size, error);
    if (has_room) gpu_buffer_write(workspace->gpu, buffer->handle, 0, words, size);
    free(words);
    return has_room;
}

static bool upload_biases(const Sampler *sampler, const pteron_sampling_options *options,
                          Error *error) {
    float *biases = calloc((size_t)sampler->vocabulary_size, sizeof *biases);
    TRY(biases);
    for (size_t i = 0; i < options->logit_bias_count; i++) {
        pteron_logit_bias each = options->logit_biases[i];
        biases[each.token] += each.bias < -FLT_MAX ? -INFINITY : (float)fmin(each.bias, 1e20);
    }
    return upload_words(sampler, sampler->biases, biases, error);
}

static bool upload_seen(const Sampler *sampler, const int32_t *history, size_t count,
                        Error *error) {
    int32_t *seen = calloc((size_t)sampler->vocabulary_size, sizeof *seen);
    TRY(seen);
    for (size_t i = 0; i < count; i++)
        seen[history[i]] = 1;
    return upload_words(sampler, sampler->seen, seen, error);
}

/* From what libc has everywhere: the clock, an address, and the seed before. */
static uint64_t new_seed(const Sampler *sampler) {
    return derive_key(derive_key(sampler->seed, (uintptr_t)sampler),
                      (uint64_t)(seconds_now() * 1e9));
}

bool sampler_begin(Sampler *sampler, const pteron_sampling_options *options, const int32_t *history,
                   size_t count, Error *error) {
    double *numbers = sampler->numbers;
    double penalty = options->repetition_penalty;
    numbers[SAMPLER_HAS_BIASES] = options->logit_bias_count > 0;
    numbers[SAMPLER_PENALTY] = penalty == 1 ? 0 : within(penalty, 1e15);
    numbers[SAMPLER_TEMPERATURE] = within(options->temperature, 1e30);
    numbers[SAMPLER_TOP_K] = options->top_k < sampler->vocabulary_size ? (double)options->top_k : 0;
    numbers[SAMPLER_TOP_P] = options->top_p < 1 ? options->top_p : 0;
    numbers[SAMPLER_LEAST_SCORE] = options->min_p > 0 ? log(options->min_p) : -FLT_MAX;
    timestamps_begin(sampler->rules, &numbers[SAMPLER_TIMESTAMPS]);
    sampler->seed = options->seed || options->has_seed ? options->seed : new_seed(sampler);
    sampler->queued = 0;
    return (!options->logit_bias_count || upload_biases(sampler, options, error)) &&
           (numbers[SAMPLER_PENALTY] == 0 || upload_seen(sampler, history, count, error));
}

Place sampler_newest(const Sampler *sampler) {
    return run_output_place(&sampler->choices[(sampler->queued - 1) % CHOICES_IN_FLIGHT].run, 0);
}

bool sampler_queue(Sampler *sampler, Workspace *upstream, Place logits, int64_t position,
                   Error *error) {
    static const int32_t NO_LATEST = NO_CHOICE;
    Choice *choice = &sampler->choices[sampler->queued % CHOICES_IN_FLIGHT];
    choice->places[SAMPLER_LOGITS] = logits;
    choice->places[SAMPLER_BIASES] = (Place){sampler->biases};
    choice->places[SAMPLER_SEEN] = (Place){sampler->seen};
    choice->places[SAMPLER_LATEST] = sampler->queued ? sampler_newest(sampler) : (Place){0};
    for (uint32_t i = 0; i < SAMPLER_TENSORS; i++)
        choice->inputs[i] = tensor_input(sampler, i);
    choice->inputs[SAMPLER_LATEST].data = (void *)&NO_LATEST;
    choice->inputs[SAMPLER_LATEST].size = sizeof NO_LATEST;

    /* This slot still holds the choice before the latest. */
    if (sampler->queued)
        timestamps_advance(sampler->queued > 1 ? choice->token : NO_CHOICE,
                           &sampler->numbers[SAMPLER_TIMESTAMPS]);
    for (int word = 0; word < 2; word++)
        sampler->numbers[SAMPLER_KEY + word] =
            key_word(derive_key(sampler->seed, (uint64_t)position), word);
    for (int i = SAMPLER_TENSORS; i < SAMPLER_INPUTS; i++) {
        choice->numbers[i] = sampler->numbers[i];
        choice->inputs[i] =
            (pteron_tensor){PTERON_FLOAT64, .data = &choice->numbers[i], .size = sizeof(double)};
    }
    choice->output = (pteron_tensor){.data = &choice->token, .size = sizeof choice->token};
    choice->run = (Run){choice->session,
                        .inputs = choice->inputs,
                        .input_count = SAMPLER_INPUTS,
                        .outputs = &choice->output,
                        .output_count = 1,
                        .gpu_inputs = {choice->places, SAMPLER_TENSORS},
                        .upstream = upstream};
    TRY(run_begin(&choice->run, 0, error));
    sampler->queued++;
    return true;
}

static bool finish(Choice *choice, Error *error) {
    if (!choice->run.read.buffer) return true;
    TRY(run_to_end(&choice->run, error));
    return (choice->token >= 0 && choice->token < choice->inputs[SAMPLER_LOGITS].shape[0]) ||
           FAIL(error, ARGUMENT,
                "the model's logits hold NaN, or give no token a finite chance; check its weights "
                "and any logit bias, or find the operator at fault with compare");
}

const Choice *sampler_take(Sampler *sampler, int64_t index, Error *error) {
    Choice *choice = &sampler->choices[index % CHOICES_IN_FLIGHT];
    if (!finish(choice, error)) return NULL;
    if (sampler->numbers[SAMPLER_PENALTY] > 0)
        gpu_buffer_write(own_workspace(sampler)->gpu, sampler->seen->handle,
                         sizeof(int32_t) * (uint64_t)choice->token, &(int32_t){1}, sizeof(int32_t));
    return choice;
}

bool sampler_drain(Sampler *sampler, bool *has_failed, Error *error) {
    for (int i = 0; i < CHOICES_IN_FLIGHT; i++) {
        if (finish(&sampler->choices[i], error)) continue;
        TRY(!error_is_not_yet(error));
        error_clear(error);
        *has_failed = true;
    }
    return true;
}
