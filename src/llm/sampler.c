#include "llm/sampler.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"

/* It holds the buffers that the choices share. */
static Workspace *own_workspace(const Sampler *sampler) {
    return &sampler->choices[0].session->workspace;
}

bool sampler_open(Sampler *sampler, pteron_model *model, int64_t vocabulary_size, Arena *arena,
                  Error *error) {
    sampler->vocabulary_size = vocabulary_size;
    TRY(build_sampling_graph(&sampler->method.graph, vocabulary_size, arena, error));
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
        choice->inputs[i] = sampling_tensor(sampler->vocabulary_size, i);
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
