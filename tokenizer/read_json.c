/* Hugging Face's tokenizer.json, part by part. */
#include "base/numbers.h"
#include "reader.h"

enum { MAX_REWRITTEN_BYTES = 64 << 20 };

typedef struct StepRange {
    const Step *first;
    size_t count;
} StepRange;

static bool add_token_search(Reader *reader, const AddedTokens *added) {
    Step step = {.kind = STEP_ADDED_TOKENS, .added = added};
    return steps_add(reader->arena, reader->steps, step, reader->error);
}

static bool read_steps(Reader *reader, const json_t *root, StepRange *out_normalizer) {
    pteron_tokenizer *tokenizer = reader->tokenizer;
    Steps *steps = reader->steps = &tokenizer->steps;
    TRY(add_token_search(reader, &tokenizer->added_before_normalizing));
    size_t first = steps->count;
    TRY(read_part(reader, root, &NORMALIZER));
    *out_normalizer = (StepRange){&steps->items[first], steps->count - first};
    return add_token_search(reader, &tokenizer->added_after_normalizing) &&
           read_part(reader, root, &PIECE_NORMALIZER) && read_part(reader, root, &PRE_TOKENIZER);
}

static bool count_added_ids(Reader *reader, const json_t *added, size_t *out_count) {
    *out_count = 0;
    for (size_t i = 0; i < json_array_size(added); i++) {
        int32_t id;
        TRY(read_id(reader, json_object_get(json_array_get(added, i), "id"), MAX_TOKENS, &id));
        *out_count = MAX(*out_count, (size_t)id + 1);
    }
    return true;
}

/* Older files name no type, and it shows in the form of the vocabulary. */
static bool read_model(Reader *reader, const json_t *root) {
    const json_t *model = json_object_get(root, "model");
    Span type = has_field(model, "type")
                    ? span_of_json(json_object_get(model, "type"))
                    : span_of(json_is_array(json_object_get(model, "vocab")) ? "Unigram" : "BPE");
    size_t count;
    TRY(count_added_ids(reader, json_object_get(root, "added_tokens"), &count));
    if (span_is(type, "BPE")) return read_bpe(reader, model, count);
    if (span_is(type, "Unigram")) return read_unigram(reader, model, count);
    return REFUSE_FEATURE(reader, "the model \"%.*s\"", SHOWN(type));
}

static bool read_added_token(Reader *reader, const json_t *entry, StepRange normalizer) {
    pteron_tokenizer *tokenizer = reader->tokenizer;
    AddedToken token = {
        .id = (int32_t)json_integer_value(json_object_get(entry, "id")),
        .special = field_flag(entry, "special", false),
        .whole_word = field_flag(entry, "single_word", false),
        .strip_left = field_flag(entry, "lstrip", false),
        .strip_right = field_flag(entry, "rstrip", false),
    };
    TRY(field_string(reader, entry, "content", &token.spelling));
    TRY(tokenizer_name_added(tokenizer, &token));

    AddedTokens *added = &tokenizer->added_before_normalizing;
    if (field_flag(entry, "normalized", !token.special)) {
        added = &tokenizer->added_after_normalizing;
        TRY(steps_rewrite(reader->arena, normalizer.first, normalizer.count, &reader->searcher,
                          &token.spelling));
        /* The match takes in any space that the normalizer puts first, so the text has it too. */
        tokenizer->vocabulary.tokens[token.id].text = token.spelling;
    }
    return !token.spelling.size || LIST_PUSH(reader->arena, &added->list, token);
}

/* Decodes every token once, so that a decoder has only to join them. */
static bool read_decoder(Reader *reader, const json_t *root) {
    Steps *steps = reader->steps = &reader->decoding;
    TRY(read_part(reader, root, &DECODER));
    Vocabulary *vocabulary = &reader->tokenizer->vocabulary;
    if (steps->count && reader->tokenizer->bpe.byte_level)
        return REFUSE_FEATURE(reader, "%s", "a decoder that replaces text in a byte-level model");

    for (size_t id = 0; steps->count && id < vocabulary->count; id++)
        TRY(steps_rewrite(reader->arena, steps->items, steps->count, &reader->searcher,
                          &vocabulary->tokens[id].text));
    for (int byte = 0; reader->decodes_bytes && byte < 256; byte++) {
        int32_t id = vocabulary_find_fallback(vocabulary, (uint8_t)byte);
        if (id == NO_TOKEN) continue;
        vocabulary->tokens[id].text = (Span){&(char){(char)byte}, 1};
        TRY(span_keep(reader->arena, &vocabulary->tokens[id].text));
    }
    return true;
}

static bool read_root(Reader *reader, const json_t *root) {
    static const char *const versions[] = {"1.0", "2.0", NULL};
    int version;
    if (has_field(root, "version")) TRY(field_choice(reader, root, "version", versions, &version));

    StepRange normalizer;
    TRY(read_steps(reader, root, &normalizer));
    TRY(read_model(reader, root));
    const json_t *added = json_object_get(root, "added_tokens");
    for (size_t i = 0; i < json_array_size(added); i++)
        TRY(read_added_token(reader, json_array_get(added, i), normalizer));
    return read_part(reader, root, &POST_PROCESSOR) && read_decoder(reader, root);
}

/* A cut inside a character or a word gives another fault, but still at the very end. */
static bool is_cut_short(const json_error_t *fault, Span file) {
    enum { LONGEST_CHARACTER_BYTES = 4 };
    return json_error_code(fault) == json_error_premature_end_of_input ||
           (size_t)fault->position + LONGEST_CHARACTER_BYTES > file.size;
}

bool tokenizer_read_json(pteron_tokenizer *tokenizer, Span file, Error *error) {
    json_error_t fault;
    json_t *root = json_loadb(file.chars, file.size, JSON_ALLOW_NUL, &fault);
    if (!root && is_cut_short(&fault, file))
        return FAIL(
            error, FORMAT,
            "it is truncated, like an incomplete download, at line %d; fetch the file again",
            fault.line);
    if (!root)
        return FAIL(error, FORMAT, "its JSON is damaged at line %d: %s; fetch the file again",
                    fault.line, fault.text);

    Reader reader = {
        .tokenizer = tokenizer,
        .arena = &tokenizer->arena,
        .error = error,
        .searcher = {.error = error, .room = MIN(room_for(file.size), MAX_REWRITTEN_BYTES)},
    };
    bool ok = read_root(&reader, root);
    searcher_free(&reader.searcher);
    steps_free(&reader.decoding);
    json_decref(root);
    return ok;
}
