/* Text generation with a language model, token by token.
 *
 * The model takes token ids [1, T] and their position, keeps a KV cache or other state, and returns
 * logits. Its methods are "forward", or "prefill" and "decode", or "text_decoder" with
 * "token_embedding" or "encoder". pteron_tokenizer.h turns text into ids and back.
 *
 * A generator holds a history: every prompt that it was given and every token that it generated,
 * stop tokens included. A new prompt continues that history, or replaces it.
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
    /* How many tokens the tokenizer has, or 0. One that cannot be the model's own is refused. */
    int64_t tokenizer_size;
    const int32_t *tokenizer_stop_tokens; /* which serve if the file names none */
    size_t tokenizer_stop_token_count;
} pteron_generator_options;

/* The spellings of the special tokens that usually end a text, for a tokenizer that comes without
 * its configuration. NULL past the last. */
PTERON_API const char *pteron_usual_stop_token(size_t index);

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
    int64_t chunk_length;   /* the most that one run takes, on this device */
    int64_t vocabulary_size;
    int64_t begin_token;        /* from the file's metadata, or -1 */
    const int32_t *stop_tokens; /* from the file's metadata, or else the tokenizer's */
    size_t stop_token_count;
    const pteron_value_info *source; /* what the model's encoder takes; NULL if it has none */
    /* The encoder takes token ids, as T5's does. Each prompt is then its source, and stands alone:
     * the history is `start_tokens`, and what is generated after them. */
    bool encodes_prompts;
    const int32_t *start_tokens;
    size_t start_token_count;
} pteron_language_info;

PTERON_API const pteron_language_info *pteron_generator_info(const pteron_generator *generator);

/* Gives an encoder what the decoder is to attend to, such as a spectrogram, and forgets the
 * history. The source is copied, and what the encoder makes of it stays on the device. */
PTERON_API pteron_status pteron_generator_set_source(pteron_generator *generator,
                                                     const pteron_tensor *source,
                                                     pteron_error *error);

typedef struct pteron_logit_bias {
    int32_t token;
    double bias; /* -INFINITY bans the token */
} pteron_logit_bias;

/* The logits meet the bias, the penalty, the temperature, top_k, top_p and min_p in that order. */
typedef struct pteron_sampling_options {
    size_t size;
    int64_t max_tokens; /* 0 for no limit but the context */
    double temperature; /* 0 always takes the likeliest token */
    int64_t top_k;      /* keeps only this many of the likeliest; 0 keeps all */
    double top_p;       /* then keeps the fewest whose chances add up to this; 0 keeps all */
    uint64_t seed;      /* 0 draws a new one, unless `has_seed` */
    const int32_t *stop_tokens; /* besides the file's */
    size_t stop_token_count;
    bool ignore_stop_tokens;
    double min_p; /* drops tokens whose chance is less than this share of the likeliest's */
    /* Divides the positive logits of the history's tokens, and multiplies the others; 0 is as 1. */
    double repetition_penalty;
    const pteron_logit_bias *logit_biases;
    size_t logit_bias_count;
    const char *const *stop_strings; /* see pteron_generator_filter */
    size_t stop_string_count;
    bool has_seed;
    /* The prompt is the whole new history, as in a chat. What it shares with the start of the old
     * one is not computed again, as far as the model's state allows. */
    bool replace_history;
} pteron_sampling_options;

typedef enum pteron_finish {
    PTERON_FINISH_NOT_YET = 0,
    PTERON_FINISH_STOP_TOKEN,
    PTERON_FINISH_MAX_TOKENS,
    PTERON_FINISH_CONTEXT_FULL,
    PTERON_FINISH_CANCELLED, /* by the callback, or by a failure */
    PTERON_FINISH_STOP_STRING,
} pteron_finish;

typedef struct pteron_generation_report {
    pteron_finish finish;
    int32_t stop_token;       /* the one that ended it, or -1 */
    int64_t prompt_tokens;    /* that the model took in before it generated */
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
    int64_t reused_tokens; /* those before the prompt's, which the state already held */
} pteron_generation_report;

/* The result lives as long as the generator, and is kept up to date. */
PTERON_API const pteron_generation_report *
pteron_generator_report(const pteron_generator *generator);

/* Adds a prompt to the history, and starts generating after it. An unfinished generation ends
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

/* Looks for the stop strings. Pass it the text that each token completes, before asking for the
 * next, and call it once more after the last. It lends the text to show until the next call, with
 * no zero byte after it. Text that could begin a stop string is held back. A whole one ends the
 * generation, and is not shown.
 *
 * Tokens whose text was not shown in full are left out of the history. */
PTERON_API pteron_status pteron_generator_filter(pteron_generator *generator, const char *text,
                                                 size_t size, const char **out_text,
                                                 size_t *out_size, pteron_error *error);
/* What was shown of those tokens, lent likewise. A prompt that continues the history should begin
 * with it. */
PTERON_API const char *pteron_generator_leftover(const pteron_generator *generator,
                                                 size_t *out_size);

/* Starts, then calls `on_token` for each token until there are no more or it returns false. */
PTERON_API pteron_status pteron_generate(pteron_generator *generator, const int32_t *prompt,
                                         size_t count, const pteron_sampling_options *options,
                                         bool (*on_token)(void *context, int32_t token),
                                         void *context, pteron_error *error);

#ifdef __cplusplus
}
#endif

#endif
