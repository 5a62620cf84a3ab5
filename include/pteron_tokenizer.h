/* Text to token ids and back. This is libpteron_tokenizer, which needs no other part of Pteron.
 *
 * It reads Hugging Face's tokenizer.json (BPE on bytes or on characters, and Unigram) and Llama 3's
 * tokenizer.model. A file that asks for anything else is refused, and the error names the feature.
 *
 * Errors, options and lifetimes are as in pteron.h. Text is UTF-8 and travels with its size. Any
 * number of threads can share a tokenizer; a decoder serves one at a time.
 */
#ifndef PTERON_TOKENIZER_H
#define PTERON_TOKENIZER_H

#include "pteron.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pteron_tokenizer pteron_tokenizer;

/* The format is known by the content. A path can also name the folder of a tokenizer.json. The
 * configuration beside a file is read too. The source is not needed afterwards. */
PTERON_API pteron_status pteron_tokenizer_open(const pteron_source *source,
                                               pteron_tokenizer **out_tokenizer,
                                               pteron_error *error);
PTERON_API void pteron_tokenizer_release(pteron_tokenizer *tokenizer);

typedef struct pteron_tokenizer_info {
    int64_t vocabulary_size;     /* one more than the largest id */
    const int32_t *begin_tokens; /* what the file puts before a text, such as <s> */
    size_t begin_token_count;
    const int32_t *end_tokens; /* and after it */
    size_t end_token_count;
    /* These come from the configuration, and can be NULL. */
    const char *chat_template; /* in Jinja */
    const char *bos_spelling;
    const char *eos_spelling;
    const int32_t *stop_tokens;
    size_t stop_token_count;
} pteron_tokenizer_info;

/* The result lives as long as the tokenizer. */
PTERON_API const pteron_tokenizer_info *
pteron_tokenizer_describe(const pteron_tokenizer *tokenizer);

/* The id of the special token with this spelling, such as "<|im_end|>", or -1. */
PTERON_API int32_t pteron_tokenizer_find_special(const pteron_tokenizer *tokenizer,
                                                 const char *spelling);

/* Encoding */

/* A list that grows. It starts zeroed; setting `count` to 0 empties it and keeps its memory. */
typedef struct pteron_tokens {
    int32_t *ids;
    size_t count;
    size_t capacity;
} pteron_tokens;

PTERON_API void pteron_tokens_release(pteron_tokens *tokens);

/* Bytes of a text, from `start` up to `end`. */
typedef struct pteron_span {
    size_t start;
    size_t end;
} pteron_span;

/* A model can make a special token of plain text, if its own vocabulary lists the spelling, as T5's
 * does </s>. With `plain_spans`, such a text is refused. */
typedef struct pteron_encode_options {
    size_t size;
    bool parse_special; /* a special token's spelling becomes that token; by default it is text */
    bool add_begin_tokens; /* those of pteron_tokenizer_info, such as <s> */
    bool add_end_tokens;   /* likewise, such as </s> */
    bool continues; /* other tokens come before, so no space is put in for the start of the input */
    /* In order: where a spelling is text in spite of `parse_special`, as in a chat's messages. */
    const pteron_span *plain_spans;
    size_t plain_span_count;
} pteron_encode_options;

/* Appends the ids of `text` to `tokens`. A failure appends nothing. */
PTERON_API pteron_status pteron_tokenizer_encode(const pteron_tokenizer *tokenizer,
                                                 const char *text, size_t size,
                                                 const pteron_encode_options *options,
                                                 pteron_tokens *tokens, pteron_error *error);

/* Decoding. A token can end inside a character, whose bytes then wait for the next token. */

typedef struct pteron_decoder pteron_decoder;

typedef struct pteron_decoder_options {
    size_t size;
    bool show_special; /* a special token gives its spelling; by default it gives nothing */
    bool continues;    /* other text comes before, so a space at the start is kept */
} pteron_decoder_options;

PTERON_API pteron_status pteron_decoder_create(pteron_tokenizer *tokenizer,
                                               const pteron_decoder_options *options,
                                               pteron_decoder **out_decoder, pteron_error *error);
PTERON_API void pteron_decoder_release(pteron_decoder *decoder);

/* Lent until the next call on its decoder. A zero byte follows it, and it can hold others. */
typedef struct pteron_text {
    const char *chars;
    size_t size;
} pteron_text;

/* Gives the characters that this token completes. Bytes that make none become U+FFFD. */
PTERON_API pteron_status pteron_decoder_push(pteron_decoder *decoder, int32_t token,
                                             pteron_text *out_text, pteron_error *error);
/* Gives U+FFFD if a character is unfinished, or else nothing. The decoder is then as new. */
PTERON_API pteron_text pteron_decoder_finish(pteron_decoder *decoder);

#ifdef __cplusplus
}
#endif

#endif
