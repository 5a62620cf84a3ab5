/* The exports that transcribe speech. */
#include "speech/transcriber.h"
#include "reply.h"

EXPORT(createTranscriber)
const char *create_transcriber(pteron_model *model, const int32_t *suppressed,
                               size_t suppressed_count, const int32_t *suppressed_first,
                               size_t suppressed_first_count, int32_t start_token,
                               int32_t transcribe_token, int32_t no_timestamps_token,
                               int32_t end_token, int32_t language_count, int32_t latest_opening,
                               int32_t max_length) {
    Reply *reply = reply_begin();
    pteron_transcriber_options options = {
        .size = sizeof options,
        .start_token = start_token,
        .language_count = language_count,
        .transcribe_token = transcribe_token,
        .no_timestamps_token = no_timestamps_token,
        .end_token = end_token,
        .latest_opening = latest_opening,
        .max_length = max_length,
        .suppressed = suppressed,
        .suppressed_count = suppressed_count,
        .suppressed_first = suppressed_first,
        .suppressed_first_count = suppressed_first_count,
    };
    pteron_transcriber *transcriber = reply->progress;
    bool is_made = transcriber_create(model, &options, &transcriber, &reply->error);
    reply->progress = transcriber;
    reply_put_pointer(reply, "transcriber", transcriber);
    return reply_end(reply, is_made);
}

EXPORT(startTranscription)
const char *start_transcription(pteron_transcriber *transcriber, const float *samples, size_t count,
                                int32_t language, bool timestamps) {
    Reply *reply = reply_begin();
    pteron_transcription_options options = {sizeof options, language, timestamps};
    pteron_transcriber_start(transcriber, samples, count, &options, &reply->error);
    return reply_end(reply, !error_is_set(&reply->error));
}

static void put_segment(Json *json, const pteron_segment *segment) {
    json_open(json, "segment", '{');
    json_put_real(json, "start", segment->start_seconds);
    json_put_real(json, "end", segment->end_seconds);
    json_open(json, "tokens", '[');
    for (size_t i = 0; i < segment->token_count; i++)
        json_put_integer(json, NULL, segment->tokens[i]);
    json_close(json, ']');
    json_close(json, '}');
}

EXPORT(nextSegment) const char *next_segment(pteron_transcriber *transcriber) {
    Reply *reply = reply_begin();
    const pteron_segment *segment = NULL;
    pteron_transcriber_next(transcriber, &segment, &reply->error);
    if (segment) put_segment(&reply->json, segment);
    json_put_integer(&reply->json, "language", pteron_transcriber_language(transcriber));
    return reply_end(reply, !error_is_set(&reply->error));
}

EXPORT(releaseTranscriber) const char *release_transcriber(pteron_transcriber *transcriber) {
    pteron_transcriber_release(transcriber);
    return reply_end(reply_begin(), true);
}
