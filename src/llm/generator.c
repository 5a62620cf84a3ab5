/* Each token goes from the sampler to the model's next run without leaving the GPU. So the host can
 * queue that run before it has seen the token, and the GPU never waits for it. */
#include "llm/generator.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "llm/feeder.h"
#include "llm/transcript.h"

enum { NO_TOKEN = -1 };

typedef LIST(int32_t) Tokens;

struct pteron_generator {
    Arena arena;
    Feeder feeder;
    Sampler sampler;
    Transcript transcript;
    bool is_starting; /* a start has taken its prompt, and is to be resumed */
    bool runs_ahead;  /* unless the host must see each token that is fed */
    Error early;      /* the failure of a step that ran ahead, which waits until the step is due */

    /* It can end in tokens whose text was not shown, which the report does not count. */
    Tokens history;
    /* These two are as before the latest prompt, in case that fails. */
    Tokens earlier_history;
    int32_t earlier_stop_token;

    Tokens stop_tokens;
    int64_t max_tokens;
    int64_t allowed; /* by that and the context */
    pteron_generation_report report;
    double phase_start;
};

static bool append(pteron_generator *generator, Tokens *to, const int32_t *tokens, size_t count) {
    for (size_t i = 0; i < count; i++)
        TRY(LIST_PUSH(&generator->arena, to, tokens[i]));
    return true;
}

/* Feeds the history, and any token that was chosen since, which the host need not have seen. Then
 * starts the next choice. Resumable. */
static bool queue_choice(pteron_generator *generator, Error *error) {
    Feeder *feeder = &generator->feeder;
    Sampler *sampler = &generator->sampler;
    int64_t unseen = sampler->queued - generator->report.generated_tokens;
    int64_t length = (int64_t)generator->history.count + unseen;
    if (feeder->consumed < length)
        TRY(unseen ? feeder_take_unseen(feeder, sampler_newest(sampler), error)
                   : feeder_catch_up(feeder, generator->history.items, length, error));
    return sampler_queue(sampler, &feeder->session->workspace, feeder->logits, length, error);
}

/* The first step has its plan to make, which should not hold up the first token. Resumable. */
static bool run_ahead(pteron_generator *generator, Error *error) {
    int64_t taken = generator->report.generated_tokens;
    int64_t queued = generator->sampler.queued;
    if (!generator->runs_ahead || taken == 0 || queued > taken + 1 ||
        queued == generator->allowed || generator->feeder.is_lost || queue_choice(generator, error))
        return true;
    TRY(!error_is_not_yet(error));
    error_set_out_of_memory(error);
    generator->early = *error;
    generator->feeder.is_lost = true;
    error_clear(error);
    return true;
}

static bool check_options(const pteron_generator *generator, const pteron_sampling_options *options,
                          Error *error) {
    if (options->max_tokens < 0)
        return FAIL(error, ARGUMENT, "max_tokens is negative; pass 0 for no limit");
    TRY(api_require(options->stop_tokens || !options->stop_token_count, "stop_tokens", error) &&
        api_require(options->stop_strings || !options->stop_string_count, "stop_strings", error));
    for (size_t i = 0; i < options->stop_string_count; i++)
        if (!options->stop_strings[i] || !*options->stop_strings[i])
            return FAIL(error, ARGUMENT, "a stop string is empty; pass some text");
    return sampler_check_options(&generator->sampler, options, error);
}

static bool check_room(const pteron_language_info *info, int64_t earlier, size_t count,
                       Error *error) {
    if (count < (size_t)(info->context_length - earlier)) return true;
    error_set(error, PTERON_ERROR_ARGUMENT, "a prompt of %zu tokens", count);
    if (earlier) error_append(error, ", after %" PRId64 " earlier ones,", earlier);
    error_append(error,
                 " leaves no room in the context of %" PRId64
                 "; shorten it, start afresh, or export with a longer context",
                 info->context_length);
    return false;
}

static bool check_tokens(const pteron_language_info *info, const int32_t *prompt, size_t count,
                         Error *error) {
    if (count == 0) return FAIL(error, ARGUMENT, "the prompt is empty; pass at least one token");
    TRY(api_require(prompt, "the prompt", error));
    for (size_t i = 0; i < count; i++)
        if (prompt[i] < 0 || prompt[i] >= info->vocabulary_size)
            return FAIL(error, ARGUMENT,
                        "token id %" PRId32 " is outside the vocabulary of %" PRId64
                        "; use the model's own tokenizer",
                        prompt[i], info->vocabulary_size);
    return true;
}

/* Nobody wants the tokens that are still in flight, so their failures only put the state in doubt.
 */
static bool end_generation(pteron_generator *generator, int64_t history_tokens, Error *error) {
    TRY(sampler_drain(&generator->sampler, &generator->feeder.is_lost, error));
    error_clear(&generator->early);
    transcript_free(&generator->transcript);
    generator->history.count = (size_t)history_tokens;
    generator->allowed = 0;
    generator->report = (pteron_generation_report){
        .stop_token = NO_TOKEN,
        .history_tokens = history_tokens,
        .weight_bytes = generator->feeder.session->report.weight_bytes,
        .cache_bytes = generator->feeder.session->report.state_bytes,
    };
    return true;
}

static void swap_histories(pteron_generator *generator) {
    Tokens other = generator->earlier_history;
    generator->earlier_history = generator->history;
    generator->history = other;
}

/* A prompt that gave no token leaves the history, or it would fail every later one too. */
static bool cancel(pteron_generator *generator, const Error *error) {
    if (error_is_not_yet(error)) return false;
    pteron_generation_report *report = &generator->report;
    if (report->generated_tokens == 0) {
        swap_histories(generator);
        report->history_tokens = (int64_t)generator->history.count;
        report->stop_token = generator->earlier_stop_token;
    }
    report->finish = PTERON_FINISH_CANCELLED;
    generator->feeder.is_lost = true;
    return false;
}

/* Leaves at least one token of the new history to take, for the sake of its logits. */
static int64_t common_prefix(const Tokens *earlier, const Tokens *history) {
    size_t same = 0;
    while (same < earlier->count && same + 1 < history->count &&
           earlier->items[same] == history->items[same])
        same++;
    return (int64_t)same;
}

static bool reuse_prefix(pteron_generator *generator, const pteron_sampling_options *options,
                         Error *error) {
    Feeder *feeder = &generator->feeder;
    pteron_generation_report *report = &generator->report;
    int64_t same = common_prefix(&generator->earlier_history, &generator->history);
    bool goes_back = feeder->is_lost || feeder->consumed > same;
    TRY(feeder_go_back(feeder, same, error));
    report->reused_tokens = goes_back ? feeder->consumed : same;
    report->history_tokens = (int64_t)generator->history.count;
    report->prompt_tokens = report->history_tokens - report->reused_tokens;
    if (options->replace_history || options->stop_string_count)
        feeder_plan_checkpoint(feeder, report->history_tokens);
    return true;
}

static bool keep_options(pteron_generator *generator, const pteron_sampling_options *options,
                         Error *error) {
    const pteron_language_info *info = &generator->feeder.language.info;
    const Tokens *history = &generator->history;
    int64_t room = info->context_length - (int64_t)history->count;
    generator->max_tokens = options->max_tokens;
    generator->allowed = options->max_tokens ? MIN(options->max_tokens, room) : room;

    Tokens *stops = &generator->stop_tokens;
    stops->count = 0;
    if (!options->ignore_stop_tokens)
        TRY(append(generator, stops, info->stop_tokens, info->stop_token_count) &&
            append(generator, stops, options->stop_tokens, options->stop_token_count));
    return transcript_begin(&generator->transcript, options->stop_strings,
                            options->stop_string_count, (int64_t)history->count) &&
           sampler_begin(&generator->sampler, options, history->items, history->count, error);
}

bool generator_set_source(pteron_generator *generator, const pteron_tensor *source, Place place,
                          Error *error) {
    Feeder *feeder = &generator->feeder;
    return end_generation(generator, 0, error) && feeder_go_back(feeder, 0, error) &&
           encoder_take_source(&feeder->language.encoder, source, place);
}

void generator_follow_rules(pteron_generator *generator, TimestampRules rules) {
    generator->sampler.rules = rules;
}

static bool set_source(pteron_generator *generator, const pteron_tensor *source, Error *error) {
    TRY(api_require(generator && source, "an argument", error));
    Feeder *feeder = &generator->feeder;
    if (!feeder->language.encoder.graph)
        return FAIL(error, ARGUMENT,
                    "the model has no encoder, so it takes no source; pass a prompt");
    return encoder_check_source(&feeder->language.encoder, feeder->session, source, error) &&
           generator_set_source(generator, source, (Place){0}, error);
}

pteron_status pteron_generator_set_source(pteron_generator *generator, const pteron_tensor *source,
                                          pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    return api_end(set_source(generator, source, error), error);
}

static bool encode_prompt(pteron_generator *generator, const int32_t *prompt, size_t count,
                          Error *error) {
    const pteron_language_info *info = &generator->feeder.language.info;
    if (count > (size_t)info->source->shape[1])
        return FAIL(error, ARGUMENT,
                    "a prompt of %zu tokens is longer than the %" PRId64
                    " that the encoder takes; shorten it, or export with a longer context",
                    count, info->source->shape[1]);
    pteron_tensor ids = {
        PTERON_INT32, 2, {1, (int64_t)count}, (void *)prompt, count * sizeof *prompt};
    return check_tokens(info, info->start_tokens, info->start_token_count, error) &&
           set_source(generator, &ids, error);
}

static bool take_prompt(pteron_generator *generator, const int32_t *prompt, size_t count,
                        const pteron_sampling_options *given, Error *error) {
    const Language *l = &generator->feeder.language;
    pteron_sampling_options options;
    TRY(api_options(&options, sizeof options, given, error) &&
        check_options(generator, &options, error) && check_tokens(&l->info, prompt, count, error));
    size_t source_tokens = l->info.encodes_prompts ? count : 0;
    if (source_tokens) {
        TRY(encode_prompt(generator, prompt, count, error));
        prompt = l->info.start_tokens;
        count = l->info.start_token_count;
    }
    if (l->encoder.graph && l->encoder.source.rank == 0)
        return FAIL(
            error, ARGUMENT,
            "the model's encoder has no source yet; set one first, or for speech, transcribe");
    const pteron_generation_report *report = &generator->report;
    int64_t kept = options.replace_history ? 0 : report->history_tokens;
    TRY(check_room(&l->info, kept, count, error));

    generator->earlier_stop_token = report->stop_token;
    TRY(end_generation(generator, report->history_tokens, error));
    generator->phase_start = seconds_now();
    swap_histories(generator);
    Tokens *history = &generator->history;
    history->count = 0;
    bool is_taken = append(generator, history, generator->earlier_history.items, (size_t)kept) &&
                    append(generator, history, prompt, count) &&
                    keep_options(generator, &options, error) &&
                    reuse_prefix(generator, &options, error);
    if (source_tokens) generator->report.prompt_tokens = (int64_t)source_tokens;
    return is_taken || cancel(generator, error);
}

static bool start(pteron_generator *generator, const int32_t *prompt, size_t count,
                  const pteron_sampling_options *options, Error *error) {
    TRY(api_require(generator, "the generator", error));
    if (!generator->is_starting) TRY(take_prompt(generator, prompt, count, options, error));
    bool is_queued = queue_choice(generator, error);
    generator->is_starting = error_is_not_yet(error);
    if (!is_queued) return cancel(generator, error);
    generator->report.prefill_dispatches = generator->feeder.work.dispatches;
    return true;
}

pteron_status pteron_generator_start(pteron_generator *generator, const int32_t *prompt,
                                     size_t count, const pteron_sampling_options *options,
                                     pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    return api_end(start(generator, prompt, count, options, error), error);
}

static bool is_among(int32_t token, const Tokens *tokens) {
    for (size_t i = 0; i < tokens->count; i++)
        if (tokens->items[i] == token) return true;
    return false;
}

static void record(pteron_generator *generator, const Choice *choice) {
    pteron_generation_report *report = &generator->report;
    double elapsed = seconds_now() - generator->phase_start;
    if (report->generated_tokens++ == 0) {
        report->prefill_seconds = elapsed;
        generator->phase_start += elapsed;
    } else {
        report->decode_seconds = elapsed;
    }
    report->history_tokens = (int64_t)generator->history.count;

    const pteron_run_report *model = &generator->feeder.work;
    const pteron_run_report *sampler = &choice->session->report;
    report->step_dispatches = model->dispatches + sampler->dispatches;
    report->step_bytes_read_back = model->bytes_read_back + sampler->bytes_read_back;
    report->step_allocations = model->allocations + sampler->allocations;
    report->activation_bytes = generator->feeder.session->report.activation_bytes +
                               CHOICES_IN_FLIGHT * sampler->activation_bytes;

    if (is_among(choice->token, &generator->stop_tokens)) {
        report->finish = PTERON_FINISH_STOP_TOKEN;
        report->stop_token = choice->token;
    } else if (report->generated_tokens == generator->allowed) {
        report->finish = report->generated_tokens == generator->max_tokens
                             ? PTERON_FINISH_MAX_TOKENS
                             : PTERON_FINISH_CONTEXT_FULL;
    }
}

static bool next(pteron_generator *generator, int32_t *out_token, Error *error) {
    const pteron_generation_report *report = &generator->report;
    bool is_due = generator->sampler.queued == report->generated_tokens;
    if (is_due && error_is_set(&generator->early)) {
        *error = generator->early;
        return false;
    }
    TRY((!is_due || queue_choice(generator, error)) && run_ahead(generator, error));
    const Choice *choice = sampler_take(&generator->sampler, report->generated_tokens, error);
    TRY(choice && append(generator, &generator->history, &choice->token, 1));
    record(generator, choice);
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
    return api_end(next(generator, out_token, error) || cancel(generator, error), error);
}

static bool filter(pteron_generator *generator, const char *text, size_t size) {
    Transcript *t = &generator->transcript;
    pteron_generation_report *report = &generator->report;
    int64_t taken = (int64_t)generator->history.count;
    TRY(transcript_add(t, text, size, taken, report->finish != PTERON_FINISH_NOT_YET));
    report->history_tokens =
        t->shown < t->text.length ? transcript_last_shown(t).history_tokens : taken;
    if (t->has_stopped) {
        report->finish = PTERON_FINISH_STOP_STRING;
        report->stop_token = NO_TOKEN;
    }
    return true;
}

pteron_status pteron_generator_filter(pteron_generator *generator, const char *text, size_t size,
                                      const char **out_text, size_t *out_size,
                                      pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    if (!api_require(generator && (text || !size) && out_text && out_size, "an argument", error))
        return api_end(false, error);
    const Transcript *t = &generator->transcript;
    size_t before = t->shown;
    bool ok = generator->report.generated_tokens == 0 || filter(generator, text, size);
    *out_text = text_string(&t->text) + before;
    *out_size = t->shown - before;
    return api_end(ok, error);
}

const char *pteron_generator_leftover(const pteron_generator *generator, size_t *out_size) {
    if (!generator || !out_size) return NULL;
    const Transcript *t = &generator->transcript;
    size_t start = t->shown ? transcript_last_shown(t).size : 0;
    *out_size = t->shown - start;
    return text_string(&t->text) + start;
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
    pteron_language_info *info = &generator->feeder.language.info;
    TRY(feeder_open(&generator->feeder, model, options->keep_all_logits, arena, error) &&
        adopt_tokenizer(info, options, arena, error) &&
        sampler_open(&generator->sampler, model, info->vocabulary_size, arena, error));
    generator->runs_ahead = feeder_takes_unseen_tokens(&generator->feeder);
    return end_generation(generator, 0, error);
}

bool generator_create(pteron_model *model, const pteron_generator_options *options,
                      pteron_generator **generator, Error *error) {
    if (!*generator) TRY(*generator = calloc(1, sizeof **generator));
    if (prepare(*generator, model, options, error)) return true;
    TRY(!error_is_not_yet(error));
    pteron_generator_release(*generator);
    *generator = NULL;
    return false;
}

static bool create(pteron_model *model, const pteron_generator_options *given,
                   pteron_generator **out_generator, Error *error) {
    TRY(api_require(out_generator, "out_generator", error));
    *out_generator = NULL;
    pteron_generator_options options;
    return api_require(model, "the model", error) &&
           api_options(&options, sizeof options, given, error) &&
           generator_create(model, &options, out_generator, error);
}

pteron_status pteron_generator_create(pteron_model *model, const pteron_generator_options *options,
                                      pteron_generator **out_generator, pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    return api_end(create(model, options, out_generator, error), error);
}

void pteron_generator_release(pteron_generator *generator) {
    if (!generator) return;
    sampler_close(&generator->sampler);
    feeder_close(&generator->feeder);
    transcript_free(&generator->transcript);
    arena_free(&generator->arena);
    free(generator);
}

pteron_status pteron_generator_reset(pteron_generator *generator, pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    if (!api_require(generator, "the generator", error)) return api_end(false, error);
    return api_end(
        end_generation(generator, 0, error) && feeder_start_over(&generator->feeder, error), error);
}

const pteron_language_info *pteron_generator_info(const pteron_generator *generator) {
    return generator ? &generator->feeder.language.info : NULL;
}

const pteron_generation_report *pteron_generator_report(const pteron_generator *generator) {
    return generator ? &generator->report : NULL;
}
