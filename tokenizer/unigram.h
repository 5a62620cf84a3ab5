/* SentencePiece's Unigram model: a word is cut into the tokens whose scores have the largest sum.
 * Viterbi's algorithm finds them in one pass. */
#pragma once

#include "tokens.h"
#include "trie.h"

typedef struct Unigram {
    const Vocabulary *vocabulary;
    TrieNode spellings;
    const double *scores; /* by id */
    double unknown_score; /* of a character that is no token */
} Unigram;

/* Memory that is reused from word to word. It starts zeroed. */
typedef struct UnigramScratch {
    struct Cut *cuts;
    size_t capacity;
} UnigramScratch;

void unigram_scratch_free(UnigramScratch *scratch);

/* Appends to `tokens`. Where the vocabulary has no unknown token, what it lacks is refused. */
bool unigram_encode(const Unigram *unigram, Span word, UnigramScratch *scratch,
                    pteron_tokens *tokens, Error *error);
