/* A recording is heard a window at a time. Each starts where the last whole segment ended. */
#include "speech/transcriber.h"

#include <math.h>
#include <stdlib.h>

#include "llm/generator.h"
#include "speech/segments.h"
#include "speech/spectrogram.h"

#define BANNED (-1e20)
#define SILENCE 2e-4F /* from crest to trough: a few steps of 16-bit samples, as dither has */

enum { MOST_BINS = 512, MOST_FRAMES = 1 << 16 };

/* Of a window, in their order. */
typedef enum Phase { LISTEN, ENCODE, DETECT_LANGUAGE, SAY_FIRST, SAY_REST } Phase;

struct pteron_transcriber {
    Arena arena;
    pteron_transcriber_options model;
    pteron_generator *generator;
    Spectrogram spectrogram;

    Recording recording;
    bool has_timestamps;
    int32_t language;
    int64_t surveyed; /* frames, for their peak */
    int64_t heard;    /* frames */

    Phase phase;
    bool is_generating;
    LIST(int32_t) tokens; /* of the window's prompt, and what was said after it */
    size_t prompt_length;
    LIST(pteron_logit_bias) bans;
    Segments segments;
    size_t segments_given;
};

static int64_t vocabulary_size(const pteron_transcriber *t) {
    return pteron_generator_info(t->generator)->vocabulary_size;
}

static bool is_language(const pteron_transcriber *t, int64_t token) {
    return token > t->model.start_token && token - t->model.start_token <= t->model.language_count;
}

static bool ban(pteron_transcriber *t, int32_t token) {
    return LIST_PUSH(&t->arena, &t->bans, (pteron_logit_bias){token, BANNED});
}

static bool ban_listed(pteron_transcriber *t, const int32_t *tokens, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (tokens[i] >= 0 && tokens[i] < vocabulary_size(t)) TRY(ban(t, tokens[i]));
    return true;
}

static bool list_bans(pteron_transcriber *t) {
    const pteron_transcriber_options *m = &t->model;
    t->bans.count = 0;
    if (t->phase == DETECT_LANGUAGE) {
        for (int32_t token = 0; token < vocabulary_size(t); token++)
            TRY(is_language(t, token) || ban(t, token));
        return true;
    }
    TRY(t->phase != SAY_FIRST || ban_listed(t, m->suppressed_first, m->suppressed_first_count));
    return ban_listed(t, m->suppressed, m->suppressed_count) &&
           (!t->has_timestamps || ban(t, m->no_timestamps_token));
}

static TimestampRules rules_of(const pteron_transcriber *t) {
    if (t->phase != SAY_REST || !t->has_timestamps) return (TimestampRules){0};
    int32_t first = t->model.no_timestamps_token + 1;
    int64_t latest = t->model.latest_opening < 0 ? INT32_MAX : t->model.latest_opening;
    return (TimestampRules){first, t->model.end_token, (int32_t)MIN(first + latest, INT32_MAX)};
}

static bool start_generating(pteron_transcriber *t, Error *error) {
    TRY(list_bans(t));
    int64_t room = t->model.max_length ? MAX(t->model.max_length - (int64_t)t->tokens.count, 1) : 0;
    pteron_sampling_options options = {
        .size = sizeof options,
        .max_tokens = t->phase == SAY_REST ? room : 1,
        .stop_tokens = &t->model.end_token,
        .stop_token_count = 1,
        .logit_biases = t->bans.items,
        .logit_bias_count = t->bans.count,
        .replace_history = true,
    };
    generator_follow_rules(t->generator, rules_of(t));
    return pteron_generator_start(t->generator, t->tokens.items, t->tokens.count, &options,
                                  error) == PTERON_OK;
}

/* Continues the tokens, as the phase allows. Resumable. */
static bool generate(pteron_transcriber *t, Error *error) {
    TRY(t->is_generating = t->is_generating || start_generating(t, error));
    for (int32_t token;;) {
        TRY(pteron_generator_next(t->generator, &token, error) == PTERON_OK);
        if (token < 0) break;
        TRY(LIST_PUSH(&t->arena, &t->tokens, token));
    }
    t->is_generating = false;
    return true;
}

static bool say(pteron_transcriber *t, int32_t token) {
    return LIST_PUSH(&t->arena, &t->tokens, token);
}

static bool write_prompt(pteron_transcriber *t) {
    t->tokens.count = 0;
    TRY(say(t, t->model.start_token));
    if (t->language) TRY(say(t, t->language) && say(t, t->model.transcribe_token));
    if (t->phase != DETECT_LANGUAGE && !t->has_timestamps)
        TRY(say(t, t->model.no_timestamps_token));
    t->prompt_length = t->tokens.count;
    return true;
}

/* Under the rules of timestamps, the first token needs no bans of its own. */
static bool begin_saying(pteron_transcriber *t) {
    bool lacks_language = t->model.language_count && !t->language;
    t->phase = lacks_language ? DETECT_LANGUAGE : t->has_timestamps ? SAY_REST : SAY_FIRST;
    return write_prompt(t);
}

/* A model that is told to say none can still say one, which no rule then keeps in order. */
static void drop_timestamps(pteron_transcriber *t) {
    size_t kept = 0;
    for (size_t i = 0; i < t->tokens.count; i++)
        if (t->tokens.items[i] <= t->model.no_timestamps_token)
            t->tokens.items[kept++] = t->tokens.items[i];
    t->tokens.count = kept;
}

static bool end_window(pteron_transcriber *t) {
    if (!t->has_timestamps) drop_timestamps(t);
    SpokenWindow window = {
        .tokens = t->tokens.items + t->prompt_length,
        .count = t->tokens.count - t->prompt_length,
        .first_timestamp = t->model.no_timestamps_token + 1,
        .first_frame = t->heard,
        .frames = MIN(t->recording.length / HOP - t->heard, t->spectrogram.frames),
        .total_seconds = (double)t->recording.count / PTERON_SAMPLE_RATE,
    };
    int64_t covered;
    TRY(cut_segments(window, &t->arena, &t->segments, &covered));
    t->segments_given = 0;
    t->heard += covered;
    t->phase = LISTEN;
    return true;
}

static bool is_silent(const float *samples, int64_t count) {
    float lowest = samples[0];
    float highest = samples[0];
    for (int64_t i = 1; i < count && highest - lowest < SILENCE; i++) {
        lowest = MIN(lowest, samples[i]);
        highest = MAX(highest, samples[i]);
    }
    return highest - lowest < SILENCE;
}

/* The model would make up words for a window with no sound. */
static bool skip_silence(pteron_transcriber *t) {
    int64_t first = t->heard * HOP;
    int64_t count = MIN(t->spectrogram.frames * HOP, t->recording.count - first);
    if (!is_silent(t->recording.samples + first, count)) return false;
    t->heard += t->spectrogram.frames;
    return true;
}

/* Every window is scaled by the peak of the whole recording. Resumable. */
static bool listen_to_window(pteron_transcriber *t, Error *error) {
    Spectrogram *s = &t->spectrogram;
    int64_t frames = t->recording.length / HOP;
    for (; frames > s->frames && t->surveyed < frames; t->surveyed += s->frames)
        TRY(spectrogram_compute(s, &t->recording, t->surveyed, error));
    TRY(spectrogram_compute(s, &t->recording, t->heard, error));
    t->phase = ENCODE;
    return true;
}

/* Resumable. */
static bool advance(pteron_transcriber *t, Error *error) {
    const Spectrogram *s = &t->spectrogram;
    if (t->phase == LISTEN) return skip_silence(t) || listen_to_window(t, error);
    if (t->phase == ENCODE)
        return generator_set_source(t->generator, &s->outputs[0], s->features, error) &&
               begin_saying(t);

    TRY(generate(t, error));
    bool has_ended = pteron_generator_report(t->generator)->finish != PTERON_FINISH_MAX_TOKENS;
    if (t->phase == DETECT_LANGUAGE) {
        t->language = t->tokens.items[t->tokens.count - 1];
        return begin_saying(t);
    }
    if (t->phase == SAY_REST || has_ended) return end_window(t);
    t->phase = SAY_REST;
    return true;
}

static void end_recording(pteron_transcriber *t) {
    t->recording = (Recording){0};
    t->surveyed = t->heard = 0;
    t->phase = LISTEN;
    t->is_generating = false;
    t->segments.count = t->segments_given = 0;
}

static bool next(pteron_transcriber *t, const pteron_segment **out_segment, Error *error) {
    TRY(api_require(t && out_segment, "an argument", error));
    *out_segment = NULL;
    int64_t frames = MIN(t->recording.length / HOP, ceil_div(t->recording.count, HOP));
    while (t->segments_given == t->segments.count) {
        if (t->heard >= frames) return true;
        if (advance(t, error)) continue;
        if (!error_is_not_yet(error)) end_recording(t);
        return false;
    }
    *out_segment = &t->segments.items[t->segments_given++];
    return true;
}

pteron_status pteron_transcriber_next(pteron_transcriber *transcriber,
                                      const pteron_segment **out_segment, pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    return api_end(next(transcriber, out_segment, error), error);
}

static bool check_samples(const float *samples, size_t count, Error *error) {
    if (count == 0) return FAIL(error, ARGUMENT, "the recording is empty; pass one with speech");
    TRY(api_require(samples, "the samples", error));
    for (size_t i = 0; i < count; i++)
        if (!(fabsf(samples[i]) <= 16)) /* lossy formats and gains overshoot 1 */
            return FAIL(error, ARGUMENT,
                        "the recording's sample %zu is %g; scale the samples to lie from -1 to 1, "
                        "or fetch the recording again",
                        i, (double)samples[i]);
    return !is_silent(samples, (int64_t)count) ||
           FAIL(error, ARGUMENT, "the recording is silent; check the microphone, or pass another");
}

static bool start(pteron_transcriber *t, const float *samples, size_t count,
                  const pteron_transcription_options *given, Error *error) {
    pteron_transcription_options options;
    TRY(api_require(t, "the transcriber", error) &&
        api_options(&options, sizeof options, given, error) &&
        check_samples(samples, count, error));
    if (options.language && !is_language(t, options.language))
        return FAIL(error, ARGUMENT, "token %d is no language of the model; pass 0 to detect it",
                    (int)options.language);
    end_recording(t);
    spectrogram_forget_peak(&t->spectrogram);
    int64_t window = t->spectrogram.frames * HOP;
    t->recording = (Recording){samples, (int64_t)count, MAX((int64_t)count, window)};
    t->has_timestamps = options.timestamps || t->recording.length / HOP > t->spectrogram.frames;
    t->language = options.language;
    return true;
}

pteron_status pteron_transcriber_start(pteron_transcriber *transcriber, const float *samples,
                                       size_t count, const pteron_transcription_options *options,
                                       pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    return api_end(start(transcriber, samples, count, options, error), error);
}

int32_t pteron_transcriber_language(const pteron_transcriber *transcriber) {
    return transcriber ? transcriber->language : 0;
}

static bool check_tokens(const pteron_transcriber *t, Error *error) {
    const pteron_transcriber_options *m = &t->model;
    int64_t last_language = (int64_t)m->start_token + m->language_count;
    return (0 <= m->end_token && m->end_token < m->start_token && m->language_count >= 0 &&
            last_language < m->no_timestamps_token &&
            m->transcribe_token < m->no_timestamps_token && m->max_length >= 0 &&
            m->no_timestamps_token < vocabulary_size(t) - 1) ||
           FAIL(error, ARGUMENT,
                "the special tokens are not those of this model; use the tokenizer that came with "
                "it");
}

static bool keep_tokens(const int32_t **tokens, size_t count, Arena *arena, Error *error) {
    if (count == 0) return true;
    TRY(api_require(*tokens, "a list of suppressed tokens", error));
    *tokens = arena_copy(arena, *tokens, count * sizeof **tokens);
    return *tokens;
}

static bool prepare(pteron_transcriber *t, pteron_model *model,
                    const pteron_transcriber_options *options, Error *error) {
    TRY(generator_create(model, &(pteron_generator_options){0}, &t->generator, error));
    const pteron_value_info *source = pteron_generator_info(t->generator)->source;
    if (!source || !dtype_is_float((DType)source->dtype) || source->rank != 3 ||
        source->shape[1] < 1 || source->shape[1] > MOST_BINS || source->shape[2] < 1 ||
        source->shape[2] > MOST_FRAMES)
        return FAIL(error, UNSUPPORTED,
                    "%s has no encoder of a spectrogram, so it cannot transcribe; use a Whisper "
                    "model",
                    model->program->pte.files[0].name);
    pteron_transcriber_options *m = &t->model;
    *m = *options;
    return check_tokens(t, error) &&
           keep_tokens(&m->suppressed, m->suppressed_count, &t->arena, error) &&
           keep_tokens(&m->suppressed_first, m->suppressed_first_count, &t->arena, error) &&
           spectrogram_open(&t->spectrogram, model, source->shape[1], source->shape[2], &t->arena,
                            error);
}

bool transcriber_create(pteron_model *model, const pteron_transcriber_options *options,
                        pteron_transcriber **transcriber, Error *error) {
    if (!*transcriber) TRY(*transcriber = calloc(1, sizeof **transcriber));
    if (prepare(*transcriber, model, options, error)) return true;
    TRY(!error_is_not_yet(error));
    pteron_transcriber_release(*transcriber);
    *transcriber = NULL;
    return false;
}

pteron_status pteron_transcriber_create(pteron_model *model,
                                        const pteron_transcriber_options *options,
                                        pteron_transcriber **out_transcriber, pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    if (out_transcriber) *out_transcriber = NULL;
    pteron_transcriber_options own;
    return api_end(api_require(model && out_transcriber, "an argument", error) &&
                       api_options(&own, sizeof own, options, error) &&
                       transcriber_create(model, &own, out_transcriber, error),
                   error);
}

void pteron_transcriber_release(pteron_transcriber *transcriber) {
    if (!transcriber) return;
    pteron_generator_release(transcriber->generator);
    spectrogram_close(&transcriber->spectrogram);
    arena_free(&transcriber->arena);
    free(transcriber);
}
