/* Speech to text with a Whisper model, for recordings of any length.
 *
 * The model is one that pteron_generate.h takes, whose encoder reads a log-mel spectrogram
 * [1, bins, frames]. A transcriber makes that on the GPU, and gives the tokens of each segment.
 */
#ifndef PTERON_TRANSCRIBE_H
#define PTERON_TRANSCRIBE_H

#include "pteron.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PTERON_SAMPLE_RATE 16000

typedef struct pteron_transcriber pteron_transcriber;

/* The tokens come from the model's tokenizer, and the rest from its generation_config.json. */
typedef struct pteron_transcriber_options {
    size_t size;
    int32_t start_token;         /* <|startoftranscript|>, which the languages' tokens follow */
    int32_t language_count;      /* 0 for a model that knows only English */
    int32_t transcribe_token;    /* <|transcribe|> */
    int32_t no_timestamps_token; /* <|notimestamps|>, which the timestamps follow */
    int32_t end_token;           /* <|endoftext|> */
    int32_t latest_opening;      /* max_initial_timestamp_index; negative for no limit */
    int32_t max_length;          /* tokens for one window; 0 for no limit but the context */
    const int32_t *suppressed;   /* suppress_tokens */
    size_t suppressed_count;
    const int32_t *suppressed_first; /* begin_suppress_tokens */
    size_t suppressed_first_count;
} pteron_transcriber_options;

PTERON_API pteron_status pteron_transcriber_create(pteron_model *model,
                                                   const pteron_transcriber_options *options,
                                                   pteron_transcriber **out_transcriber,
                                                   pteron_error *error);
PTERON_API void pteron_transcriber_release(pteron_transcriber *transcriber);

typedef struct pteron_transcription_options {
    size_t size;
    int32_t language; /* its token; 0 detects it from the first window with a sound */
    /* Cuts a recording that fits one window into timed segments, as a longer one always is. */
    bool timestamps;
} pteron_transcription_options;

/* Takes mono samples from -1 to 1 at PTERON_SAMPLE_RATE, and borrows them until the last segment.
 * A recording that is empty or silent, or that holds a NaN, is refused. */
PTERON_API pteron_status pteron_transcriber_start(pteron_transcriber *transcriber,
                                                  const float *samples, size_t count,
                                                  const pteron_transcription_options *options,
                                                  pteron_error *error);

typedef struct pteron_segment {
    double start_seconds;
    double end_seconds;
    const int32_t *tokens; /* of its text */
    size_t token_count;
} pteron_segment;

/* Lends the next segment until the next call, or NULL after the last. A failure ends them too. */
PTERON_API pteron_status pteron_transcriber_next(pteron_transcriber *transcriber,
                                                 const pteron_segment **out_segment,
                                                 pteron_error *error);
/* The token of the recording's language, or 0 if that is not known. */
PTERON_API int32_t pteron_transcriber_language(const pteron_transcriber *transcriber);

#ifdef __cplusplus
}
#endif

#endif
