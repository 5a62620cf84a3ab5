/* Sends a text down the steps, depth first, so that its words reach the model in order. */
#include "base/api.h"
#include "tokenizer.h"
#include "unicode.h"

typedef struct Encoder {
    const pteron_tokenizer *tokenizer;
    pteron_encode_options options;
    Searcher searcher;
    BpeScratch bpe_scratch;
    UnigramScratch unigram_scratch;
    pteron_tokens *tokens;
} Encoder;

static bool encode_piece(Encoder *encoder, const Step *step, Piece piece);

static Piece part_of(Piece piece, size_t start, size_t end) {
    return (Piece){span_slice(piece.text, start, end), piece.starts_input && start == 0};
}

static bool encode_rewritten(Encoder *encoder, const Step *step, Piece piece) {
    Text text = {0};
    bool ok = step_rewrite(step, piece, &encoder->searcher, &text) &&
              encode_piece(encoder, step + 1, (Piece){span_of_text(&text), piece.starts_input});
    text_free(&text);
    return ok;
}

static bool encode_around_added(Encoder *encoder, const Step *step, Piece piece) {
    AddedMatch match;
    for (size_t at = 0; at < piece.text.size; at = match.end) {
        match = added_find(step->added, piece.text, at, encoder->options.parse_special);
        TRY(encode_piece(encoder, step + 1, part_of(piece, at, match.start)));
        if (match.token) TRY(tokens_append(encoder->tokens, match.token->id));
    }
    return true;
}

/* A split sees a piece as a row of stretches, each a match or a gap, and gathers them in parts. */
typedef struct Split {
    const Step *step;
    Piece piece;
    size_t part_start;
    bool after_match;
} Split;

static bool joins_previous(SplitRule rule, bool after_match, bool is_match) {
    switch (rule) {
    case SPLIT_MERGED_WITH_PREVIOUS: return !after_match && is_match;
    case SPLIT_MERGED_WITH_NEXT: return after_match && !is_match;
    case SPLIT_CONTIGUOUS: return after_match == is_match;
    default: return false;
    }
}

static bool end_part(Encoder *encoder, Split *split, size_t end) {
    Piece part = part_of(split->piece, split->part_start, end);
    split->part_start = end;
    bool removed = split->step->split == SPLIT_REMOVED && split->after_match;
    return removed || encode_piece(encoder, split->step + 1, part);
}

static bool begin_stretch(Encoder *encoder, Split *split, size_t start, bool found) {
    bool is_match = found != split->step->inverted;
    if (!joins_previous(split->step->split, split->after_match, is_match))
        TRY(end_part(encoder, split, start));
    split->after_match = is_match;
    return true;
}

static bool encode_split(Encoder *encoder, const Step *step, Piece piece) {
    Split split = {.step = step, .piece = piece};
    Match match = {0};
    do {
        size_t at = match.end;
        TRY(pattern_find_next(step->pattern, piece.text, &encoder->searcher, &match));
        if (match.start > at) TRY(begin_stretch(encoder, &split, at, false));
        if (match.found) TRY(begin_stretch(encoder, &split, match.start, true));
    } while (match.found);
    return end_part(encoder, &split, piece.text.size);
}

static bool encode_word(Encoder *encoder, Span word) {
    const pteron_tokenizer *tokenizer = encoder->tokenizer;
    if (tokenizer->unigram)
        return unigram_encode(tokenizer->unigram, word, &encoder->unigram_scratch, encoder->tokens,
                              encoder->searcher.error);
    return bpe_encode(&tokenizer->bpe, word, &encoder->bpe_scratch, encoder->tokens);
}

static bool encode_piece(Encoder *encoder, const Step *step, Piece piece) {
    const pteron_tokenizer *tokenizer = encoder->tokenizer;
    if (!piece.text.size) return true;
    if (step == tokenizer->steps.items + tokenizer->steps.count)
        return encode_word(encoder, piece.text);
    switch (step->kind) {
    case STEP_ADDED_TOKENS: return encode_around_added(encoder, step, piece);
    case STEP_SPLIT: return encode_split(encoder, step, piece);
    default: return encode_rewritten(encoder, step, piece);
    }
}

/* Moves `*next` past the spans that end before the match. */
static bool is_in_plain_span(const pteron_encode_options *options, AddedMatch match, size_t *next) {
    const pteron_span *spans = options->plain_spans;
    while (*next < options->plain_span_count && spans[*next].end <= match.spelling_start)
        ++*next;
    return *next < options->plain_span_count &&
           spans[*next].start < match.spelling_start + match.token->spelling.size;
}

/* A model that lists a special token in its own vocabulary can make it of any text. */
static bool encode_plain(Encoder *encoder, Piece piece) {
    const Vocabulary *vocabulary = &encoder->tokenizer->vocabulary;
    size_t first = encoder->tokens->count;
    TRY(encode_piece(encoder, encoder->tokenizer->steps.items, piece));
    for (size_t i = first; i < encoder->tokens->count; i++) {
        int32_t id = encoder->tokens->ids[i];
        Token token = vocabulary->tokens[id];
        if (token.special && id != vocabulary->unknown_token)
            return FAIL(encoder->searcher.error, ARGUMENT,
                        "a message spells %.*s, which this tokenizer cannot keep as text; "
                        "leave that out",
                        (int)token.text.size, token.text.chars);
    }
    return true;
}

/* Special tokens are found before any step, since a normalizer would move the spans. */
static bool encode_around_special(Encoder *encoder, Piece piece) {
    const pteron_tokenizer *tokenizer = encoder->tokenizer;
    encoder->options.parse_special = false;
    for (size_t done = 0, from = 0, span = 0; done < piece.text.size;) {
        AddedMatch match = added_find(&tokenizer->specials, piece.text, from, true);
        if (match.token && is_in_plain_span(&encoder->options, match, &span)) {
            from = match.spelling_start + first_character(match.token->spelling).size;
            continue;
        }
        TRY(encode_plain(encoder, part_of(piece, done, match.start)));
        if (match.token) TRY(tokens_append(encoder->tokens, match.token->id));
        done = from = match.end;
    }
    return true;
}

static bool append_all(pteron_tokens *tokens, const int32_t *ids, size_t count) {
    for (size_t i = 0; i < count; i++)
        TRY(tokens_append(tokens, ids[i]));
    return true;
}

static bool check_known(Encoder *encoder, Span text, Error *error) {
    const Pattern *unknown = encoder->tokenizer->unknown_characters;
    Match match = {0};
    TRY(!unknown || pattern_find_next(unknown, text, &encoder->searcher, &match));
    return !match.found ||
           FAIL(error, UNSUPPORTED,
                "the text has U+%04X at byte %zu, which the installed PCRE2's Unicode does not "
                "know, so its tokens could be wrong; remove it, or install a newer PCRE2",
                (unsigned)first_character(span_from(text, match.start)).code, match.start);
}

static bool encode_text(Encoder *encoder, Span text, Error *error) {
    size_t valid = well_formed_size(text);
    if (valid < text.size)
        return FAIL(error, ARGUMENT, "the text is not UTF-8 at byte %zu (0x%02x); convert it",
                    valid, (uint8_t)text.chars[valid]);
    TRY(!text.size || check_known(encoder, text, error));

    const pteron_tokenizer_info *info = &encoder->tokenizer->info;
    const pteron_encode_options *options = &encoder->options;
    if (options->add_begin_tokens)
        TRY(append_all(encoder->tokens, info->begin_tokens, info->begin_token_count));
    Piece piece = {text, !options->continues};
    TRY(options->parse_special && options->plain_span_count
            ? api_require(options->plain_spans, "an argument", error) &&
                  encode_around_special(encoder, piece)
            : encode_piece(encoder, encoder->tokenizer->steps.items, piece));
    return !options->add_end_tokens ||
           append_all(encoder->tokens, info->end_tokens, info->end_token_count);
}

pteron_status pteron_tokenizer_encode(const pteron_tokenizer *tokenizer, const char *text,
                                      size_t size, const pteron_encode_options *options,
                                      pteron_tokens *tokens, pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    if (!api_require(tokenizer && (text || !size) && tokens, "an argument", error))
        return error->status;

    Encoder encoder = {.tokenizer = tokenizer,
                       .searcher = {.error = error, .room = room_for(size)},
                       .tokens = tokens};
    size_t count_before = tokens->count;
    bool ok = api_options(&encoder.options, sizeof encoder.options, options, error) &&
              encode_text(&encoder, (Span){text, size}, error);
    if (!ok) tokens->count = count_before;
    searcher_free(&encoder.searcher);
    bpe_scratch_free(&encoder.bpe_scratch);
    unigram_scratch_free(&encoder.unigram_scratch);
    return api_end(ok, error);
}
