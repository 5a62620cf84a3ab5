/* Turns tokens into text that always ends at the end of a character. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/api.h"
#include "tokenizer.h"
#include "unicode.h"

static const char REPLACEMENT_CHARACTER[] = "\xef\xbf\xbd";

struct pteron_decoder {
    pteron_tokenizer *tokenizer;
    pteron_decoder_options options;
    size_t spaces_to_drop;
    Text waiting; /* bytes that are not yet handed out */
    Text ready;
};

static void restart(pteron_decoder *decoder) {
    decoder->spaces_to_drop = decoder->options.continues ? 0 : decoder->tokenizer->leading_spaces;
    decoder->waiting.length = 0;
}

static bool create_decoder(pteron_tokenizer *tokenizer, const pteron_decoder_options *given,
                           pteron_decoder **out_decoder, Error *error) {
    pteron_decoder decoder = {.tokenizer = tokenizer};
    TRY(api_options(&decoder.options, sizeof decoder.options, given, error));
    restart(&decoder);
    TRY(*out_decoder = malloc(sizeof decoder));
    **out_decoder = decoder;
    atomic_fetch_add(&tokenizer->references, 1);
    return true;
}

static Span drop_leading_spaces(pteron_decoder *decoder, Span text) {
    for (; decoder->spaces_to_drop && text.size && text.chars[0] == ' '; decoder->spaces_to_drop--)
        text = span_from(text, 1);
    if (text.size) decoder->spaces_to_drop = 0;
    return text;
}

static void move_whole_characters(Text *waiting, Text *ready) {
    Span rest = span_of_text(waiting);
    while (rest.size) {
        Character character = first_character(rest);
        if (character.wholeness == CHARACTER_UNFINISHED) break;
        text_append_span(ready, character.wholeness == CHARACTER_WHOLE
                                    ? span_slice(rest, 0, character.size)
                                    : span_of(REPLACEMENT_CHARACTER));
        rest = span_from(rest, character.size);
    }
    if (rest.size) memmove(waiting->chars, rest.chars, rest.size);
    waiting->length = rest.size;
}

static bool push_token(pteron_decoder *decoder, int32_t id, pteron_text *out_text, Error *error) {
    const Vocabulary *vocabulary = &decoder->tokenizer->vocabulary;
    if (id < 0 || (size_t)id >= vocabulary->count)
        return FAIL(error, ARGUMENT,
                    "token %" PRId32 " is outside the tokenizer's vocabulary of %zu; use the "
                    "model's own tokenizer",
                    id, vocabulary->count);
    const Token *token = &vocabulary->tokens[id];
    if (!token->text.size || (token->special && !decoder->options.show_special)) return true;

    decoder->ready.length = 0;
    size_t size = decoder->waiting.length + token->text.size;
    TRY(text_reserve(&decoder->waiting, size) &&
        text_reserve(&decoder->ready, size * strlen(REPLACEMENT_CHARACTER)));
    text_append_span(&decoder->waiting, drop_leading_spaces(decoder, token->text));
    move_whole_characters(&decoder->waiting, &decoder->ready);
    *out_text = (pteron_text){text_string(&decoder->ready), decoder->ready.length};
    return true;
}

pteron_status pteron_decoder_create(pteron_tokenizer *tokenizer,
                                    const pteron_decoder_options *options,
                                    pteron_decoder **out_decoder, pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    if (out_decoder) *out_decoder = NULL;
    bool ok = api_require(tokenizer && out_decoder, "an argument", error) &&
              create_decoder(tokenizer, options, out_decoder, error);
    return api_end(ok, error);
}

void pteron_decoder_release(pteron_decoder *decoder) {
    if (!decoder) return;
    pteron_tokenizer_release(decoder->tokenizer);
    text_free(&decoder->waiting);
    text_free(&decoder->ready);
    free(decoder);
}

pteron_status pteron_decoder_push(pteron_decoder *decoder, int32_t token, pteron_text *out_text,
                                  pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    if (out_text) *out_text = (pteron_text){"", 0};
    bool ok = api_require(decoder && out_text, "an argument", error) &&
              push_token(decoder, token, out_text, error);
    return api_end(ok, error);
}

pteron_text pteron_decoder_finish(pteron_decoder *decoder) {
    const char *rest = decoder && decoder->waiting.length ? REPLACEMENT_CHARACTER : "";
    if (decoder) restart(decoder);
    return (pteron_text){rest, strlen(rest)};
}
