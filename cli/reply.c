#include "reply.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "json.h"
#include "terminal.h"

typedef struct Reply {
    const Speaker *speaker;
    pteron_decoder *decoder;
    Bytes *text;
    int32_t *ids; /* gathered only for --json */
    size_t id_count;
} Reply;

static const struct {
    const char *name;
    const char *sentence;
} FINISHES[] = {
    [PTERON_FINISH_STOP_TOKEN] = {"stop_token", "ended at a stop token"},
    [PTERON_FINISH_MAX_TOKENS] = {"max_tokens", "ended at --max-tokens"},
    [PTERON_FINISH_CONTEXT_FULL] = {"context_full", "ended because the context is full"},
    [PTERON_FINISH_CANCELLED] = {"cancelled", "was cancelled"},
    [PTERON_FINISH_STOP_STRING] = {"stop_string", "ended at a stop string"},
};

static pteron_status take_text(Reply *reply, pteron_text text, pteron_error *error) {
    const Speaker *speaker = reply->speaker;
    pteron_text shown;
    pteron_status status = pteron_generator_filter(speaker->generator, text.chars, text.size,
                                                   &shown.chars, &shown.size, error);
    if (status != PTERON_OK) return status;
    bytes_append(reply->text, shown.chars, shown.size);
    if (!speaker->options->json) print_prose(shown.chars, shown.size);
    return PTERON_OK;
}

static pteron_status take_token(Reply *reply, int32_t token, pteron_error *error) {
    const Speaker *speaker = reply->speaker;
    if (speaker->options->json) {
        reply->ids = reallocate(reply->ids, (reply->id_count + 1) * sizeof *reply->ids);
        reply->ids[reply->id_count++] = token;
    }
    bool is_padding = token >= pteron_tokenizer_describe(speaker->tokenizer)->vocabulary_size;
    if (is_padding) return PTERON_OK;

    pteron_text text;
    pteron_status status = pteron_decoder_push(reply->decoder, token, &text, error);
    return status == PTERON_OK ? take_text(reply, text, error) : status;
}

static pteron_status take_tokens(Reply *reply, pteron_error *error) {
    pteron_status status = PTERON_OK;
    while (status == PTERON_OK && !ferror(stdout)) {
        int32_t token = -1;
        status = pteron_generator_next(reply->speaker->generator, &token, error);
        if (status != PTERON_OK || token < 0) break;
        status = take_token(reply, token, error);
    }
    if (status == PTERON_OK)
        status = take_text(reply, pteron_decoder_finish(reply->decoder), error);
    if (!reply->speaker->options->json) print_prose("\n", 1);
    return status;
}

static double prefill_rate(const pteron_generation_report *report) {
    return (double)report->prompt_tokens / report->prefill_seconds;
}

/* The first token comes with the prefill, so a reply of one has no decode rate. */
static double decode_rate(const pteron_generation_report *report) {
    int64_t steps = report->generated_tokens - 1;
    return steps > 0 ? (double)steps / report->decode_seconds : NAN;
}

static void print_report(const pteron_generation_report *report) {
    char decode[64] = "";
    if (!isnan(decode_rate(report))) {
        snprintf(decode, sizeof decode, " at %.1f tokens/s", decode_rate(report));
    }
    note("prefill %" PRId64 " token%s at %.1f tokens/s; decode %" PRId64 " token%s%s; %s",
         report->prompt_tokens, plural((uint64_t)report->prompt_tokens), prefill_rate(report),
         report->generated_tokens, plural((uint64_t)report->generated_tokens), decode,
         FINISHES[report->finish].sentence);
}

static void write_ids(Json *json, const char *key, const int32_t *ids, size_t count) {
    json_open(json, key, '[');
    for (size_t i = 0; i < count; i++) {
        json_put_integer(json, NULL, ids[i]);
    }
    json_close(json, ']');
}

static void write_report(const Reply *reply, const pteron_tokens *prompt,
                         const pteron_generation_report *report) {
    Json json = json_begin();
    json_put_string(&json, "device", reply->speaker->device_name);
    json_put_text(&json, "text", reply->text->data, reply->text->size);
    json_put_string(&json, "finish", FINISHES[report->finish].name);
    write_ids(&json, "prompt_ids", prompt->ids + report->reused_tokens,
              (size_t)report->prompt_tokens);
    /* A stop token is in the history, but was not handed out; a stop string's are the reverse. */
    const pteron_language_info *info = pteron_generator_info(reply->speaker->generator);
    size_t given = info->encodes_prompts ? info->start_token_count : prompt->count;
    size_t kept = (size_t)report->history_tokens - given;
    write_ids(&json, "generated_ids", reply->ids, kept < reply->id_count ? kept : reply->id_count);
    json_put_integer(&json, "reused_tokens", report->reused_tokens);
    json_put_integer(&json, "prompt_tokens", report->prompt_tokens);
    json_put_integer(&json, "generated_tokens", report->generated_tokens);
    json_put_integer(&json, "history_tokens", report->history_tokens);
    json_put_real(&json, "prefill_ms", 1000 * report->prefill_seconds);
    json_put_real(&json, "decode_ms", 1000 * report->decode_seconds);
    json_put_real(&json, "prefill_tokens_per_second", prefill_rate(report));
    json_put_real(&json, "decode_tokens_per_second", decode_rate(report));
    json_put_count(&json, "weight_bytes", report->weight_bytes);
    json_put_count(&json, "cache_bytes", report->cache_bytes);
    json_put_count(&json, "activation_bytes", report->activation_bytes);
    json_end(&json);
    fflush(stdout);
}

static pteron_status start(Reply *reply, const pteron_tokens *prompt, const int32_t *end_of_turn,
                           pteron_error *error) {
    const Speaker *speaker = reply->speaker;
    pteron_decoder_options decoding = {
        .size = sizeof decoding, .continues = !end_of_turn && !speaker_encodes_prompts(speaker)};
    pteron_status status =
        pteron_decoder_create(speaker->tokenizer, &decoding, &reply->decoder, error);
    if (status != PTERON_OK) return status;

    pteron_sampling_options sampling = speaker->sampling.options;
    const pteron_tokenizer_info *info = pteron_tokenizer_describe(speaker->tokenizer);
    int32_t *stops = allocate(info->stop_token_count + 1, sizeof *stops);
    if (end_of_turn) {
        for (size_t i = 0; i <= info->stop_token_count; i++) {
            stops[i] = i < info->stop_token_count ? info->stop_tokens[i] : *end_of_turn;
        }
        sampling.stop_tokens = stops;
        sampling.stop_token_count = info->stop_token_count + 1;
        sampling.replace_history = true;
    }
    status =
        pteron_generator_start(speaker->generator, prompt->ids, prompt->count, &sampling, error);
    free(stops);
    return status;
}

pteron_status speak(const Speaker *speaker, const pteron_tokens *prompt, const int32_t *end_of_turn,
                    Bytes *said) {
    Reply reply = {.speaker = speaker, .text = said};
    pteron_error error;
    pteron_status status = start(&reply, prompt, end_of_turn, &error);
    if (status == PTERON_OK) status = take_tokens(&reply, &error);

    const pteron_generation_report *report = pteron_generator_report(speaker->generator);
    if (succeeded(status, &error) && !ferror(stdout)) {
        if (speaker->options->json) {
            write_report(&reply, prompt, report);
        } else {
            print_report(report);
        }
    }
    pteron_decoder_release(reply.decoder);
    free(reply.ids);
    return status;
}
