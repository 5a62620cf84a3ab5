#include "unigram.h"

#include <stdlib.h>

#include "unicode.h"

/* A place in the word, with the best way to get there. */
typedef struct Cut {
    double score;
    int32_t id;         /* of the token that ends here */
    uint16_t size;      /* of that token; 0 if none does yet */
    uint16_t next_size; /* of the token that starts here, on the best way through the word */
} Cut;

_Static_assert(MAX_KEY_BYTES <= UINT16_MAX, "a cut holds the size of any token");

/* Of equal ways, the first stays: the one whose last token is longest. */
static void offer(Cut *from, size_t size, int32_t id, double score) {
    Cut *to = from + size;
    score += from->score;
    if (!to->size || score > to->score) *to = (Cut){score, id, (uint16_t)size};
}

/* Offers each token that starts the text. Its first character always leads somewhere. */
static void offer_tokens(const Unigram *unigram, Span text, size_t character_size, Cut *from) {
    const TrieNode *node = &unigram->spellings;
    bool known = false;
    for (size_t size = 1; size <= text.size; size++) {
        node = trie_child(node, (uint8_t)text.chars[size - 1]);
        if (!node) break;
        if (node->id == NO_TOKEN) continue;
        offer(from, size, node->id, unigram->scores[node->id]);
        known |= size == character_size;
    }
    if (!known)
        offer(from, character_size, unigram->vocabulary->unknown_token, unigram->unknown_score);
}

static void find_best_way(const Unigram *unigram, Span word, Cut *cuts) {
    memset(cuts, 0, (word.size + 1) * sizeof *cuts);
    for (size_t at = 0, size; at < word.size; at += size) {
        size = first_character(span_from(word, at)).size;
        offer_tokens(unigram, span_from(word, at), size, &cuts[at]);
    }
    for (size_t at = word.size; at > 0; at -= cuts[at].size)
        cuts[at - cuts[at].size].next_size = cuts[at].size;
}

/* A run of unknown characters becomes the token that it spells, its bytes, or one unknown token. */
static bool append_unknown(const Vocabulary *vocabulary, Span run, pteron_tokens *tokens,
                           Error *error) {
    int32_t id = vocabulary_find(vocabulary, run);
    if (id != NO_TOKEN) return tokens_append(tokens, id);
    if (vocabulary_has_bytes(vocabulary, run)) {
        for (size_t i = 0; i < run.size; i++)
            TRY(tokens_append(tokens, vocabulary->byte_tokens[(uint8_t)run.chars[i]]));
        return true;
    }
    if (vocabulary->unknown_token == NO_TOKEN)
        return FAIL(error, ARGUMENT,
                    "the tokenizer has neither a token for U+%04X nor an unk_id; remove it from "
                    "the text",
                    (unsigned)first_character(run).code);
    return tokens_append(tokens, vocabulary->unknown_token);
}

static int32_t token_after(const Cut *cut) {
    return cut[cut->next_size].id;
}

static bool append_way(const Vocabulary *vocabulary, Span word, const Cut *cuts,
                       pteron_tokens *tokens, Error *error) {
    for (size_t start = 0, end; start < word.size; start = end) {
        int32_t id = token_after(&cuts[start]);
        bool unknown = id == vocabulary->unknown_token;
        end = start + cuts[start].next_size;
        while (unknown && end < word.size && token_after(&cuts[end]) == id)
            end += cuts[end].next_size;
        TRY(unknown ? append_unknown(vocabulary, span_slice(word, start, end), tokens, error)
                    : tokens_append(tokens, id));
    }
    return true;
}

void unigram_scratch_free(UnigramScratch *scratch) {
    free(scratch->cuts);
    *scratch = (UnigramScratch){0};
}

static bool reserve(UnigramScratch *scratch, size_t count) {
    if (count <= scratch->capacity) return true;
    unigram_scratch_free(scratch);
    TRY(scratch->cuts = calloc(count, sizeof *scratch->cuts));
    scratch->capacity = count;
    return true;
}

bool unigram_encode(const Unigram *unigram, Span word, UnigramScratch *scratch,
                    pteron_tokens *tokens, Error *error) {
    TRY(reserve(scratch, word.size + 1));
    find_best_way(unigram, word, scratch->cuts);
    return append_way(unigram->vocabulary, word, scratch->cuts, tokens, error);
}
