/* A Unigram "model": a list of spellings and scores, in the order of their ids. */
#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "reader.h"

/* How far an unknown character's score lies below the lowest token's. */
enum { UNKNOWN_PENALTY = 10 };

/* The tokenizers package reads a number as an integer over a power of ten, and rounds twice. That
 * can change the last bit, which decides between cuts such as "-- -" and "- --". jansson keeps no
 * digits, so they are found again: a file has the fewest that tell its number from any other. */
static double as_the_package_reads(double number) {
    char written[32];
    int decimals = DBL_DIG - 1;
    do
        snprintf(written, sizeof written, "%.*e", decimals, number);
    while (strtod(written, NULL) != number && ++decimals < DBL_DECIMAL_DIG);

    int64_t digits = 0;
    const char *at = written;
    for (; *at != 'e'; at++)
        if (*at >= '0' && *at <= '9') digits = 10 * digits + (*at - '0');
    long places = decimals - strtol(at + 1, NULL, 10);

    enum { MAX_EXACT_PLACES = 22 };
    if (decimals < DBL_DIG || places < 0 || places > MAX_EXACT_PLACES) return number;
    double power = 1;
    while (places--)
        power *= 10;
    return (double)(number < 0 ? -digits : digits) / power;
}

static bool read_entry(Reader *reader, const json_t *entry, TrieKey *key, double *out_score) {
    const json_t *spelling = json_array_get(entry, 0), *score = json_array_get(entry, 1);
    if (json_array_size(entry) != 2 || !json_is_string(spelling) || !json_is_number(score))
        return FAIL(reader->error, FORMAT, "token %d is not a pair of a spelling and a score",
                    (int)key->id);
    key->spelling = span_of_json(spelling);
    if (key->spelling.size > MAX_KEY_BYTES)
        return REFUSE_FEATURE(reader, "a Unigram token of more than %d bytes", MAX_KEY_BYTES);
    *out_score = as_the_package_reads(json_number_value(score));
    return vocabulary_add(reader->arena, &reader->tokenizer->vocabulary, key->id, key->spelling);
}

static bool read_entries(Reader *reader, const json_t *vocab, TrieKey *keys, Unigram *unigram) {
    size_t count = json_array_size(vocab);
    double *scores = ARENA_NEW(reader->arena, double, count);
    TRY(unigram->scores = scores);
    double lowest = DBL_MAX;
    for (size_t id = 0; id < count; id++) {
        keys[id].id = (int32_t)id;
        TRY(read_entry(reader, json_array_get(vocab, id), &keys[id], &scores[id]));
        lowest = MIN(lowest, scores[id]);
    }
    unigram->unknown_score = lowest - UNKNOWN_PENALTY;
    return trie_build(reader->arena, keys, count, &unigram->spellings);
}

static bool check_features(Reader *reader, size_t count) {
    if (!count)
        return FAIL(reader->error, FORMAT, "its Unigram model has no list of tokens as \"vocab\"");
    if (count > MAX_TOKENS) return REFUSE_FEATURE(reader, "more than %d tokens", MAX_TOKENS);
    return !reader->tokenizer->bpe.byte_level ||
           REFUSE_FEATURE(reader, "%s", "a Unigram model after ByteLevel");
}

bool read_unigram(Reader *reader, const json_t *model, size_t least_count) {
    const json_t *vocab = json_object_get(model, "vocab");
    size_t count = json_array_size(vocab);
    Vocabulary *vocabulary = &reader->tokenizer->vocabulary;
    TRY(check_features(reader, count));
    TRY(vocabulary_init(reader->arena, vocabulary, MAX(count, least_count)));
    if (has_field(model, "unk_id"))
        TRY(read_id(reader, json_object_get(model, "unk_id"), count, &vocabulary->unknown_token));

    Unigram *unigram = ARENA_NEW(reader->arena, Unigram, 1);
    TRY(reader->tokenizer->unigram = unigram);
    unigram->vocabulary = vocabulary;
    TrieKey *keys = calloc(count, sizeof *keys);
    bool ok = keys && read_entries(reader, vocab, keys, unigram);
    free(keys);
    if (field_flag(model, "byte_fallback", false)) vocabulary_fall_back_on_bytes(vocabulary);
    return ok;
}
