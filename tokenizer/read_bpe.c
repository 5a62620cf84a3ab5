/* A BPE "model": its vocabulary and merges. */
#include "base/numbers.h"
#include "reader.h"
#include "unicode.h"

/* A byte-level file writes the bytes that are visible in Latin-1 as those characters, and the 68
 * others, in order, as the characters from U+0100 on. This gives -1 for any other character. */
static int byte_of_character(int32_t code) {
    if (code < 0x100)
        return (code > ' ' && code < 0x7f) || (code > 0xa0 && code != 0xad) ? code : -1;
    if (code <= 0x120) return code - 0x100;
    if (code <= 0x142) return code - 0x121 + 0x7f;
    return code == 0x143 ? 0xad : -1;
}

/* Appends what a token of the file stands for. False if no text can contain that. */
static bool append_spelling(const Bpe *bpe, Span written, Text *spelling) {
    if (!bpe->byte_level) {
        text_append_span(spelling, written);
        return true;
    }
    while (written.size) {
        Character character = first_character(written);
        int byte = byte_of_character(character.code);
        ONLY_IF(byte >= 0);
        text_append(spelling, &(char){(char)byte}, 1);
        written = span_from(written, character.size);
    }
    return true;
}

static bool check_features(Reader *reader, const json_t *model) {
    if (!json_is_object(json_object_get(model, "vocab")) ||
        !json_is_array(json_object_get(model, "merges")))
        return FAIL(reader->error, FORMAT,
                    "it has no BPE \"model\" with a \"vocab\" and \"merges\"; give the file named "
                    "tokenizer.json");
    if (json_number_value(json_object_get(model, "dropout")) != 0)
        return REFUSE_FEATURE(reader, "BPE with %s", "dropout");
    static const char *const affixes[] = {"continuing_subword_prefix", "end_of_word_suffix"};
    for (size_t i = 0; i < COUNT_OF(affixes); i++)
        if (!field_is(model, affixes[i], ""))
            return REFUSE_FEATURE(reader, "BPE with %s", affixes[i]);
    return true;
}

static bool count_ids(Reader *reader, json_t *vocab, size_t *out_count) {
    const char *written;
    json_t *value;
    *out_count = 0;
    json_object_foreach(vocab, written, value) {
        int32_t id;
        TRY(read_id(reader, value, MAX_TOKENS, &id));
        *out_count = MAX(*out_count, (size_t)id + 1);
    }
    return true;
}

static bool read_vocabulary(Reader *reader, json_t *vocab, Text *spelling) {
    const Bpe *bpe = &reader->tokenizer->bpe;
    Vocabulary *vocabulary = &reader->tokenizer->vocabulary;
    const char *written;
    json_t *value;
    json_object_foreach(vocab, written, value) {
        int32_t id = (int32_t)json_integer_value(value);
        spelling->length = 0;
        if (append_spelling(bpe, span_of(written), spelling)) {
            TRY(vocabulary_add(reader->arena, vocabulary, id, span_of_text(spelling)));
        } else {
            vocabulary->tokens[id].text = span_of(written);
            TRY(span_keep(reader->arena, &vocabulary->tokens[id].text));
        }
    }
    return !spelling->failed;
}

/* A merge is ["a", "b"] or, in older files, "a b". */
static bool split_merge(const json_t *merge, Span *out_left, Span *out_right) {
    *out_left = span_of_json(json_array_get(merge, 0));
    *out_right = span_of_json(json_array_get(merge, 1));
    if (json_is_array(merge)) return json_array_size(merge) == 2;

    Span both = span_of_json(merge);
    const char *space = memchr(both.chars, ' ', both.size);
    ONLY_IF(space);
    *out_left = span_slice(both, 0, (size_t)(space - both.chars));
    *out_right = span_from(both, out_left->size + 1);
    return true;
}

static bool read_merge(Reader *reader, const json_t *entry, uint32_t rank, Text *spelling) {
    Bpe *bpe = &reader->tokenizer->bpe;
    Span left, right;
    if (!split_merge(entry, &left, &right))
        return FAIL(reader->error, FORMAT, "merge %u is not a pair of tokens", (unsigned)rank);

    spelling->length = 0;
    bool can_occur = append_spelling(bpe, left, spelling);
    size_t middle = spelling->length;
    if (!can_occur || !append_spelling(bpe, right, spelling)) return true;
    TRY(!spelling->failed);

    Span joined = span_of_text(spelling);
    Merge merge = {
        .left = vocabulary_find(bpe->vocabulary, span_slice(joined, 0, middle)),
        .right = vocabulary_find(bpe->vocabulary, span_from(joined, middle)),
        .result = vocabulary_find(bpe->vocabulary, joined),
        .rank = rank,
    };
    if (merge.left == NO_TOKEN || merge.right == NO_TOKEN || merge.result == NO_TOKEN)
        return FAIL(reader->error, FORMAT,
                    "the merge of '%.*s' and '%.*s' needs a token that is not in the vocabulary",
                    SHOWN(left), SHOWN(right));
    bpe_add_merge(bpe, merge);
    return true;
}

static bool read_merges(Reader *reader, const json_t *merges, Text *spelling) {
    TRY(bpe_reserve_merges(reader->arena, &reader->tokenizer->bpe, json_array_size(merges)));
    for (size_t i = 0; i < json_array_size(merges); i++)
        TRY(read_merge(reader, json_array_get(merges, i), (uint32_t)i + 1, spelling));
    return true;
}

static int32_t find_unknown_token(const json_t *model) {
    const char *written = json_string_value(json_object_get(model, "unk_token"));
    const json_t *id = written ? json_object_get(json_object_get(model, "vocab"), written) : NULL;
    return id ? (int32_t)json_integer_value(id) : NO_TOKEN;
}

bool read_bpe(Reader *reader, const json_t *model, size_t least_count) {
    json_t *vocab = json_object_get(model, "vocab");
    Vocabulary *vocabulary = &reader->tokenizer->vocabulary;
    size_t count;
    TRY(check_features(reader, model) && count_ids(reader, vocab, &count));
    if (!count && !least_count) return FAIL(reader->error, FORMAT, "its vocabulary is empty");
    TRY(vocabulary_init(reader->arena, vocabulary, MAX(count, least_count)));
    vocabulary->unknown_token = find_unknown_token(model);

    Bpe *bpe = &reader->tokenizer->bpe;
    bpe->vocabulary = vocabulary;
    bpe->fuse_unknown = field_flag(model, "fuse_unk", false);
    bpe->whole_words_first = field_flag(model, "ignore_merges", false);
    bpe->byte_level |= field_flag(model, "byte_level", false);
    bool needs_unknown = !bpe->byte_level && !field_flag(model, "byte_fallback", false) &&
                         json_is_string(json_object_get(model, "unk_token"));
    if (needs_unknown && vocabulary->unknown_token == NO_TOKEN)
        return FAIL(reader->error, FORMAT, "its unk_token is not in the vocabulary");

    Text spelling = {0};
    bool ok = read_vocabulary(reader, vocab, &spelling) &&
              read_merges(reader, json_object_get(model, "merges"), &spelling);
    text_free(&spelling);
    if (bpe->byte_level)
        vocabulary_use_raw_bytes(vocabulary);
    else if (field_flag(model, "byte_fallback", false))
        vocabulary_fall_back_on_bytes(vocabulary);
    return ok;
}
