/* Text generation with a language model, token by token.
 *
 * The model's "forward" method takes token ids [1, T] and a start position, keeps a KV cache as
 * state, and returns logits. pteron_tokenizer.h turns text into ids and back.
 *
 * A generator holds a history: every prompt that it was given and every token that it generated,
 * stop tokens included. A new prompt continues that history, so a chat keeps its cache.
 */
#ifndef PTERON_GENERATE_H
#define PTERON_GENERATE_H

#include "pteron.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pteron_generator pteron_generator;

typedef struct pteron_generator_options {
    size_t size;
    /* Computes the logits of every chunk of a prompt, though only the last are needed. */
    bool keep_all_logits;
} pteron_generator_options;

/* A generator has a session of its own. Fails if the model is not a language model. */
PTERON_API pteron_status pteron_generator_create(pteron_model *model,
                                                 const pteron_generator_options *options,
                                                 pteron_generator **out_generator,
                                                 pteron_error *error);
PTERON_API void pteron_generator_release(pteron_generator *generator);
/* Forgets the history. */
PTERON_API pteron_status pteron_generator_reset(pteron_generator *generator, pteron_error *error);

typedef struct pteron_language_info {
    int64_t context_length; /* the most tokens that a history can hold */
    int64_t chunk_length;   /* the most that one run takes */
    int64_t vocabulary_size;
    int64_t begin_token;        /* from the file's metadata, or -1 */
    const int32_t *stop_tokens; /* from the file's metadata */
    size_t stop_token_count;
} pteron_language_info;

PTERON_API const pteron_language_info *pteron_generator_info(const pteron_generator *generator);

typedef struct pteron_sampling_options {
    size_t size;
    int64_t max_tokens; /* 0 for no limit but the context */
    double temperature; /* 0 always takes the likeliest token */
    int64_t top_k;      /* keeps only this many of the likeliest; 0 keeps all */
    double top_p;       /* then keeps the fewest whose chances add up to this; 0 keeps all */
    uint64_t seed;
    const int32_t *stop_tokens; /* besides the file's */
    size_t stop_token_count;
    bool ignore_stop_tokens;
} pteron_sampling_options;

typedef enum pteron_finish {
    PTERON_FINISH_NOT_YET = 0,
    PTERON_FINISH_STOP_TOKEN,
    PTERON_FINISH_MAX_TOKENS,
    PTERON_FINISH_CONTEXT_FULL,
    PTERON_FINISH_CANCELLED, /* by the callback, or by a failure */
} pteron_finish;

typedef struct pteron_generation_report {
    pteron_finish finish;
    int32_t stop_token;       /* the one that ended it, or -1 */
    int64_t prompt_tokens;    /* of the latest prompt */
    int64_t generated_tokens; /* since that prompt, with the stop token if there was one */
    int64_t history_tokens;
    double prefill_seconds; /* from the start until the first token was known */
    double decode_seconds;  /* from then until the latest was */
    uint64_t prefill_dispatches;
    uint64_t step_dispatches;      /* of the latest token */
    uint64_t step_bytes_read_back; /* likewise */
    uint64_t step_allocations;     /* likewise; 0 once warm */
    uint64_t weight_bytes;
    uint64_t cache_bytes;
    uint64_t activation_bytes;
} pteron_generation_report;

/* The result lives as long as the generator, and is kept up to date. */
PTERON_API const pteron_generation_report *
pteron_generator_report(const pteron_generator *generator);

/* Appends a prompt to the history, and starts generating after it. An unfinished generation ends
 * where it is. An empty prompt, one that leaves no room for a token, an id outside the vocabulary
 * or a senseless option is refused, and changes nothing. */
PTERON_API pteron_status pteron_generator_start(pteron_generator *generator, const int32_t *prompt,
                                                size_t count,
                                                const pteron_sampling_options *options,
                                                pteron_error *error);
/* Waits for the next token, and leaves the GPU working on the one after. Sets `*out_token` to -1
 * when there are no more; the report says why. A stop token is not handed out. */
PTERON_API pteron_status pteron_generator_next(pteron_generator *generator, int32_t *out_token,
                                               pteron_error *error);

/* Starts, then calls `on_token` for each token until there are no more or it returns false. */
PTERON_API pteron_status pteron_generate(pteron_generator *generator, const int32_t *prompt,
                                         size_t count, const pteron_sampling_options *options,
                                         bool (*on_token)(void *context, int32_t token),
                                         void *context, pteron_error *error);

#ifdef __cplusplus
}
#endif

#endif
