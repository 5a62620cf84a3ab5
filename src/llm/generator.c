/* Each token goes from the sampler to the model's next run without leaving the GPU. So the host can
 * queue that run before it has seen the token, and the GPU never waits for it.
 *
 * State need not be a cache that forgives a repeat, so the model takes each token of the history
 * exactly once. After a failure, it starts over and takes them all again. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "llm/language.h"
#include "llm/sampler.h"

enum { CHOICES_IN_FLIGHT = 2, NO_TOKEN = -1 };

struct pteron_generator {
    Arena arena;
    pteron_session *session;
    uint32_t forward;
    pteron_language_info info;
    bool runs_ahead;                         /* unless the host must see each token that is fed */
    pteron_certificate *logits_are_unneeded; /* NULL if they are to be computed anyway */
    Method sampler;
    Choice choices[CHOICES_IN_FLIGHT];
    int32_t *positions;

    LIST(int32_t) history;
    int64_t consumed; /* how many of those the model has taken, or is queued to take */
    bool is_lost;     /* a failure left that in doubt */
    Error early;      /* the failure of a step that ran ahead, which waits until the step is due */

    pteron_sampling_options options;
    HostBuffer stop_tokens;
    pteron_generation_report report;
    int32_t earlier_stop_token; /* the report's, before the latest prompt */
    int64_t queued;             /* tokens of this generation whose choice has been started */
    int64_t allowed;            /* by the options and the context */
    double phase_start;
};

static Choice *choice_number(pteron_generator *generator, int64_t index) {
    return &generator->choices[index % CHOICES_IN_FLIGHT];
}

static bool choose_next(pteron_generator *generator, const Run *run, Error *error) {
    /* Some exports give logits for every token, of which the last count. */
    int64_t unwanted = count_of(run->outputs) - generator->info.vocabulary_size;
    if (unwanted < 0) return FAIL(error, FORMAT, "the model gave too few logits; export it again");
    Place place = run_output_place(run, 0);
    place.offset += sizeof(float) * (uint64_t)unwanted;
    return choice_start(choice_number(generator, generator->queued++),
                        &generator->session->workspace, place, &generator->options,
                        generator->consumed, error);
}

/* Queues the model on the next `count` tokens: those of the history, or else the one at
 * `token_place`. If it `chooses`, the choice of the token after them follows. */
static bool feed(pteron_generator *generator, int64_t count, const Place *token_place, bool chooses,
                 Error *error) {
    pteron_session *session = generator->session;
    const pteron_value_info *declared =
        &session->methods[generator->forward].graph.inputs.items[INPUT_POSITION].info;
    int64_t position_count = declared->dynamic && declared->shape[0] > 1 ? count : 1;
    for (int64_t i = 0; i < position_count; i++)
        generator->positions[i] = (int32_t)(generator->consumed + i);
    int32_t stand_in = 0; /* what the host checks in place of a token on the GPU */
    int32_t *tokens = token_place ? &stand_in : generator->history.items + generator->consumed;
    pteron_tensor inputs[LANGUAGE_INPUTS] = {
        {PTERON_INT32, 2, {1, count}, tokens, (size_t)count * sizeof(int32_t)},
        {PTERON_INT32,
         declared->rank,
         {position_count},
         generator->positions,
         (size_t)position_count * sizeof(int32_t)},
    };

    pteron_tensor logits = {0};
    Run run = {session,
               {.discard = chooses ? NULL : generator->logits_are_unneeded},
               inputs,
               LANGUAGE_INPUTS,
               &logits,
               1,
               .gpu_inputs = {token_place, token_place != NULL},
               .leaves_outputs = true,
               .follows_other_work = token_place != NULL};
    generator->consumed += count;
    bool is_fed = run_begin(&run, generator->forward, error) && run_to_end(&run, error) &&
                  (!chooses || choose_next(generator, &run, error));
    generator->is_lost |= !is_fed;
    return is_fed;
}

/* Feeds the newest token that was chosen, which the host need not have seen. */
static void run_ahead(pteron_generator *generator) {
    if (!generator->runs_ahead || generator->queued == generator->allowed || generator->is_lost)
        return;
    Place token = choice_place(choice_number(generator, generator->queued - 1));
    if (!feed(generator, 1, &token, true, &generator->early))
        error_set_out_of_memory(&generator->early);
}

/* Nobody wants the tokens that are still in flight, so their failures only put the state in doubt.
 */
static void drain(pteron_generator *generator) {
    for (int i = 0; i < CHOICES_IN_FLIGHT; i++)
        generator->is_lost |= !choice_finish(&generator->choices[i], &(Error){0});
    error_clear(&generator->early);
}

static bool start_over(pteron_generator *generator, Error *error) {
    generator->consumed = 0;
    generator->is_lost = pteron_session_reset(generator->session, error) != PTERON_OK;
    return !generator->is_lost;
}

static bool check_options(const pteron_sampling_options *options, Error *error) {
    if (options->max_tokens < 0)
        return FAIL(error, ARGUMENT, "max_tokens is negative; pass 0 for no limit");
    if (!isfinite(options->temperature) || options->temperature < 0)
        return FAIL(error, ARGUMENT, "the temperature is %g; pass 0 or more", options->temperature);
    if (options->top_k < 0)
        return FAIL(error, ARGUMENT, "top_k is negative; pass 0 to keep every token");
    if (!(options->top_p >= 0 && options->top_p <= 1))
        return FAIL(error, ARGUMENT, "top_p is %g; pass a number from 0 to 1", options->top_p);
    return api_require(options->stop_tokens || !options->stop_token_count, "stop_tokens", error);
}

static bool check_prompt(const pteron_generator *generator, const int32_t *prompt, size_t count,
                         Error *error) {
    const pteron_language_info *info = &generator->info;
    if (count == 0) return FAIL(error, ARGUMENT, "the prompt is empty; pass at least one token");
    TRY(api_require(prompt, "the prompt", error));
    int64_t history = generator->report.history_tokens;
    if (count >= (size_t)(info->context_length - history))
        return FAIL(error, ARGUMENT,
                    "a prompt of %zu tokens, after %" PRId64
                    " earlier ones, leaves no room in the context of %" PRId64
                    "; shorten it, start afresh, or export with a longer context",
                    count, history, info->context_length);
    for (size_t i = 0; i < count; i++)
        if (prompt[i] < 0 || prompt[i] >= info->vocabulary_size)
            return FAIL(error, ARGUMENT,
                        "token id %" PRId32 " is outside the vocabulary of %" PRId64
                        "; use the model's own tokenizer",
                        prompt[i], info->vocabulary_size);
    return true;
}

static bool prefill(pteron_generator *generator, const int32_t *prompt, size_t count,
                    Error *error) {
    if (generator->is_lost) TRY(start_over(generator, error));
    for (size_t i = 0; i < count; i++)
        TRY(LIST_PUSH(&generator->arena, &generator->history, prompt[i]));
    for (int64_t left; (left = (int64_t)generator->history.count - generator->consumed) > 0;) {
        int64_t chunk = MIN(left, generator->info.chunk_length);
        TRY(feed(generator, chunk, NULL, chunk == left, error));
        generator->report.prefill_dispatches += generator->session->report.dispatches;
    }
    return true;
}

static bool keep_options(pteron_generator *generator, pteron_sampling_options options) {
    size_t size = options.stop_token_count * sizeof(int32_t);
    TRY(host_buffer_reserve(&generator->stop_tokens, size, &(uint64_t){0}));
    if (size) memcpy(generator->stop_tokens.data, options.stop_tokens, size);
    generator->options = options;
    generator->options.stop_tokens = (const void *)generator->stop_tokens.data;
    return true;
}

static void end_generation(pteron_generator *generator, int64_t history_tokens) {
    drain(generator);
    generator->history.count = (size_t)history_tokens;
    generator->queued = generator->allowed = 0;
    generator->report = (pteron_generation_report){
        .stop_token = NO_TOKEN,
        .history_tokens = history_tokens,
        .weight_bytes = generator->session->report.weight_bytes,
        .cache_bytes = generator->session->report.state_bytes,
    };
}

/* A prompt that gave no token leaves the history, or it would fail every later one too. */
static bool cancel(pteron_generator *generator) {
    pteron_generation_report *report = &generator->report;
    if (report->generated_tokens == 0) {
        report->history_tokens -= report->prompt_tokens;
        report->stop_token = generator->earlier_stop_token;
    }
    report->finish = PTERON_FINISH_CANCELLED;
    generator->is_lost = true;
    return false;
}

static bool start(pteron_generator *generator, const int32_t *prompt, size_t count,
                  const pteron_sampling_options *given, Error *error) {
    pteron_sampling_options options;
    TRY(api_require(generator, "the generator", error) &&
        api_options(&options, sizeof options, given, error));
    TRY(check_options(&options, error) && check_prompt(generator, prompt, count, error));

    pteron_generation_report *report = &generator->report;
    generator->earlier_stop_token = report->stop_token;
    end_generation(generator, report->history_tokens);
    generator->phase_start = seconds_now();
    if (!keep_options(generator, options) || !prefill(generator, prompt, count, error))
        return cancel(generator);
    report->prompt_tokens = (int64_t)count;
    report->history_tokens += report->prompt_tokens;
    int64_t room = generator->info.context_length - report->history_tokens;
    generator->allowed = options.max_tokens ? MIN(options.max_tokens, room) : room;
    return true;
}

pteron_status pteron_generator_start(pteron_generator *generator, const int32_t *prompt,
                                     size_t count, const pteron_sampling_options *options,
                                     pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    return api_end(start(generator, prompt, count, options, error), error);
}

static bool is_among(int32_t token, const int32_t *tokens, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (tokens[i] == token) return true;
    return false;
}

static void record(pteron_generator *generator, const Choice *choice) {
    pteron_generation_report *report = &generator->report;
    const pteron_sampling_options *options = &generator->options;
    double elapsed = seconds_now() - generator->phase_start;
    if (report->generated_tokens++ == 0) {
        report->prefill_seconds = elapsed;
        generator->phase_start += elapsed;
    } else {
        report->decode_seconds = elapsed;
    }
    report->history_tokens++;

    const pteron_run_report *model = &generator->session->report;
    const pteron_run_report *sampler = &choice->session->report;
    report->step_dispatches = model->dispatches + sampler->dispatches;
    report->step_bytes_read_back = model->bytes_read_back + sampler->bytes_read_back;
    report->step_allocations = model->allocations + sampler->allocations;
    report->activation_bytes =
        model->activation_bytes + CHOICES_IN_FLIGHT * sampler->activation_bytes;

    if (!options->ignore_stop_tokens &&
        (is_among(choice->token, generator->info.stop_tokens, generator->info.stop_token_count) ||
         is_among(choice->token, options->stop_tokens, options->stop_token_count))) {
        report->finish = PTERON_FINISH_STOP_TOKEN;
        report->stop_token = choice->token;
    } else if (report->generated_tokens == generator->allowed) {
        report->finish = report->generated_tokens == options->max_tokens
                             ? PTERON_FINISH_MAX_TOKENS
                             : PTERON_FINISH_CONTEXT_FULL;
    }
}

static bool next(pteron_generator *generator, int32_t *out_token, Error *error) {
    const pteron_generation_report *report = &generator->report;
    if (error_is_set(&generator->early)) {
        *error = generator->early;
        return false;
    }
    if (generator->queued == report->generated_tokens) TRY(feed(generator, 1, NULL, true, error));

    /* The first step has its plan to make, which should not hold up the first token. */
    bool is_first = report->generated_tokens == 0;
    Choice *choice = choice_number(generator, report->generated_tokens);
    if (!is_first) run_ahead(generator);
    TRY(choice_finish(choice, error) &&
        LIST_PUSH(&generator->arena, &generator->history, choice->token));
    record(generator, choice);
    if (is_first && !report->finish) run_ahead(generator);
    if (report->finish != PTERON_FINISH_STOP_TOKEN) *out_token = choice->token;
    return true;
}

pteron_status pteron_generator_next(pteron_generator *generator, int32_t *out_token,
                                    pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    if (!api_require(generator && out_token, "an argument", error)) return api_end(false, error);
    *out_token = NO_TOKEN;
    if (generator->report.finish || generator->allowed == 0) return PTERON_OK;
    return api_end(next(generator, out_token, error) || cancel(generator), error);
}

pteron_status pteron_generate(pteron_generator *generator, const int32_t *prompt, size_t count,
                              const pteron_sampling_options *options,
                              bool (*on_token)(void *context, int32_t token), void *context,
                              pteron_error *error) {
    pteron_status status = pteron_generator_start(generator, prompt, count, options, error);
    while (status == PTERON_OK && !generator->report.finish) {
        int32_t token = NO_TOKEN;
        status = pteron_generator_next(generator, &token, error);
        bool goes_on = token == NO_TOKEN || !on_token || on_token(context, token);
        if (!goes_on && !generator->report.finish)
            generator->report.finish = PTERON_FINISH_CANCELLED;
    }
    return status;
}

static bool prepare(pteron_generator *generator, pteron_model *model,
                    const pteron_generator_options *options, Error *error) {
    Arena *arena = &generator->arena;
    TRY(pteron_session_create(model, &generator->session, error) == PTERON_OK);
    TRY(describe_language_model(generator->session, &generator->forward, &generator->info, arena,
                                error));
    generator->runs_ahead = !host_reads_tokens(&model->methods[generator->forward].graph);
    size_t longest = (size_t)MIN(generator->info.chunk_length, generator->info.context_length);
    TRY(generator->positions = ARENA_NEW(arena, int32_t, longest));
    TRY(sampler_build(&generator->sampler, generator->info.vocabulary_size, arena, error));
    for (int i = 0; i < CHOICES_IN_FLIGHT; i++)
        TRY(session_create(model, &generator->sampler, 1, &generator->choices[i].session, error));
    end_generation(generator, 0);
    return options->keep_all_logits ||
           pteron_program_certify(model->program, NULL, 0, PTERON_PROOF_LIVENESS,
                                  &generator->logits_are_unneeded, error) == PTERON_OK;
}

static bool create(pteron_model *model, const pteron_generator_options *given,
                   pteron_generator **out_generator, Error *error) {
    TRY(api_require(out_generator, "out_generator", error));
    *out_generator = NULL;
    pteron_generator_options options;
    TRY(api_require(model, "the model", error) &&
        api_options(&options, sizeof options, given, error));
    pteron_generator *generator = calloc(1, sizeof *generator);
    TRY(generator);
    if (prepare(generator, model, &options, error))
        *out_generator = generator;
    else
        pteron_generator_release(generator);
    return *out_generator;
}

pteron_status pteron_generator_create(pteron_model *model, const pteron_generator_options *options,
                                      pteron_generator **out_generator, pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    return api_end(create(model, options, out_generator, error), error);
}

void pteron_generator_release(pteron_generator *generator) {
    if (!generator) return;
    drain(generator);
    for (int i = 0; i < CHOICES_IN_FLIGHT; i++)
        pteron_session_release(generator->choices[i].session);
    pteron_session_release(generator->session);
    pteron_certificate_release(generator->logits_are_unneeded);
    free(generator->stop_tokens.data);
    arena_free(&generator->arena);
    free(generator);
}

pteron_status pteron_generator_reset(pteron_generator *generator, pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    if (!api_require(generator, "the generator", error)) return api_end(false, error);
    end_generation(generator, 0);
    return api_end(start_over(generator, error), error);
}

const pteron_language_info *pteron_generator_info(const pteron_generator *generator) {
    return generator ? &generator->info : NULL;
}

const pteron_generation_report *pteron_generator_report(const pteron_generator *generator) {
    return generator ? &generator->report : NULL;
}
