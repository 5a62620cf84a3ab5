/* The exports that generate tokens. */
#include "llm/generator.h"
#include "llm/language.h"
#include "reply.h"

static const char *const FINISH_NAMES[] = {NULL,          "stopToken", "maxTokens",
                                           "contextFull", NULL,        "stopString"};

static void put_token(Json *json, const char *key, int64_t token) {
    if (token < 0)
        json_put_string(json, key, NULL);
    else
        json_put_integer(json, key, token);
}

static void put_info(Json *json, const pteron_language_info *info) {
    json_open(json, "info", '{');
    json_put_integer(json, "contextLength", info->context_length);
    json_put_integer(json, "chunkLength", info->chunk_length);
    json_put_integer(json, "vocabularySize", info->vocabulary_size);
    put_token(json, "beginToken", info->begin_token);
    json_open(json, "stopTokens", '[');
    for (size_t i = 0; i < info->stop_token_count; i++)
        json_put_integer(json, NULL, info->stop_tokens[i]);
    json_close(json, ']');
    if (info->source)
        json_put_integers(json, "sourceShape", info->source->shape, info->source->rank);
    else
        json_put_string(json, "sourceShape", NULL);
    json_put_bool(json, "encodesPrompts", info->encodes_prompts);
    json_close(json, '}');
}

static const char *end_with_report(Reply *reply, const pteron_generator *generator) {
    if (error_is_set(&reply->error)) return reply_end(reply, false);
    const pteron_generation_report *report = pteron_generator_report(generator);
    Json *json = &reply->json;
    json_open(json, "report", '{');
    json_put_string(json, "finish", FINISH_NAMES[report->finish]);
    put_token(json, "stopToken", report->stop_token);
    json_put_integer(json, "promptTokens", report->prompt_tokens);
    json_put_integer(json, "reusedTokens", report->reused_tokens);
    json_put_integer(json, "generatedTokens", report->generated_tokens);
    json_put_integer(json, "historyTokens", report->history_tokens);
    json_put_real(json, "prefillSeconds", report->prefill_seconds);
    json_put_real(json, "decodeSeconds", report->decode_seconds);
    json_close(json, '}');
    return reply_end(reply, true);
}

EXPORT(usualStopTokens) const char *usual_stop_tokens(void) {
    Reply *reply = reply_begin();
    json_open(&reply->json, "spellings", '[');
    for (size_t i = 0; pteron_usual_stop_token(i); i++)
        json_put_string(&reply->json, NULL, pteron_usual_stop_token(i));
    json_close(&reply->json, ']');
    return reply_end(reply, true);
}

EXPORT(createGenerator)
const char *create_generator(pteron_model *model, int32_t tokenizer_size,
                             const int32_t *stop_tokens, size_t stop_token_count) {
    Reply *reply = reply_begin();
    pteron_generator_options options = {sizeof options, .tokenizer_size = tokenizer_size,
                                        stop_tokens, stop_token_count};
    pteron_generator *generator = reply->progress;
    bool is_made = generator_create(model, &options, &generator, &reply->error);
    reply->progress = generator;
    if (!is_made) return reply_end(reply, false);
    reply_put_pointer(reply, "generator", generator);
    put_info(&reply->json, pteron_generator_info(generator));
    return end_with_report(reply, generator);
}

/* For a tokenizer that comes late. Answers the info that the generator would have had with it. */
EXPORT(tryTokenizer)
const char *try_tokenizer(const pteron_generator *generator, int32_t tokenizer_size,
                          const int32_t *stop_tokens, size_t stop_token_count) {
    Reply *reply = reply_begin();
    pteron_generator_options options = {sizeof options, .tokenizer_size = tokenizer_size,
                                        stop_tokens, stop_token_count};
    pteron_language_info info = *pteron_generator_info(generator);
    bool fits = adopt_tokenizer(&info, &options, &reply->arena, &reply->error);
    if (fits) put_info(&reply->json, &info);
    return reply_end(reply, fits);
}

EXPORT(setSource) const char *set_source(pteron_generator *generator, const pteron_tensor *source) {
    Reply *reply = reply_begin();
    pteron_generator_set_source(generator, source, &reply->error);
    return end_with_report(reply, generator);
}

EXPORT(startGeneration)
const char *start_generation(pteron_generator *generator, const int32_t *prompt, size_t count,
                             double max_tokens, double temperature, double top_k, double top_p,
                             double min_p, double repetition_penalty, double seed,
                             const pteron_logit_bias *biases, size_t bias_count,
                             const int32_t *stop_tokens, size_t stop_token_count,
                             const char *const *stop_strings, size_t stop_string_count,
                             bool ignore_stop_tokens, bool replace_history) {
    Reply *reply = reply_begin();
    pteron_sampling_options options = {
        .size = sizeof options,
        .max_tokens = (int64_t)max_tokens,
        .temperature = temperature,
        .top_k = (int64_t)top_k,
        .top_p = top_p,
        .seed = (uint64_t)seed,
        .stop_tokens = stop_tokens,
        .stop_token_count = stop_token_count,
        .ignore_stop_tokens = ignore_stop_tokens,
        .min_p = min_p,
        .repetition_penalty = repetition_penalty,
        .logit_biases = biases,
        .logit_bias_count = bias_count,
        .stop_strings = stop_strings,
        .stop_string_count = stop_string_count,
        .has_seed = true,
        .replace_history = replace_history,
    };
    pteron_generator_start(generator, prompt, count, &options, &reply->error);
    return end_with_report(reply, generator);
}

EXPORT(nextToken) const char *next_token(pteron_generator *generator) {
    Reply *reply = reply_begin();
    int32_t token;
    pteron_generator_next(generator, &token, &reply->error);
    put_token(&reply->json, "token", token);
    return end_with_report(reply, generator);
}

static void put_text(Reply *reply, const char *text, size_t size) {
    reply_put_pointer(reply, "text", text);
    json_put_integer(&reply->json, "size", (int64_t)size);
}

EXPORT(filterText)
const char *filter_text(pteron_generator *generator, const char *text, size_t size) {
    Reply *reply = reply_begin();
    pteron_generator_filter(generator, text, size, &text, &size, &reply->error);
    put_text(reply, text, size);
    return end_with_report(reply, generator);
}

EXPORT(leftoverText) const char *leftover_text(const pteron_generator *generator) {
    Reply *reply = reply_begin();
    size_t size;
    const char *text = pteron_generator_leftover(generator, &size);
    put_text(reply, text, size);
    return reply_end(reply, true);
}

EXPORT(resetGenerator) const char *reset_generator(pteron_generator *generator) {
    Reply *reply = reply_begin();
    pteron_generator_reset(generator, &reply->error);
    return end_with_report(reply, generator);
}

EXPORT(releaseGenerator) const char *release_generator(pteron_generator *generator) {
    pteron_generator_release(generator);
    return reply_end(reply_begin(), true);
}
