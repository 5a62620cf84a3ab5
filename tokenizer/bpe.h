/* Byte-pair encoding: a word starts as a token for each byte or character, and neighbors merge,
 * the lowest rank first. A heap of the possible merges makes that O(n log n). */
#pragma once

#include "tokens.h"
#include "vocabulary.h"

typedef struct Merge {
    int32_t left;
    int32_t right;
    int32_t result;
    uint32_t rank; /* from 1; 0 means that there is no merge */
} Merge;

typedef struct Bpe {
    const Vocabulary *vocabulary;
    /* A hash table. Without one, any neighbors that spell a token merge, and its id is the rank;
     * that needs `byte_level` and a token for every byte. */
    Merge *merges;
    size_t merge_capacity;
    bool byte_level;        /* a word starts as bytes, not as characters */
    bool whole_words_first; /* a word that is in the vocabulary skips the merges */
    bool fuse_unknown;      /* one unknown token stands for a whole run */
} Bpe;

bool bpe_reserve_merges(Arena *arena, Bpe *bpe, size_t count);
void bpe_add_merge(Bpe *bpe, Merge merge);

/* Memory that is reused from word to word. It starts zeroed. */
typedef struct BpeScratch {
    struct Symbol *symbols;
    uint64_t *heap;
    size_t capacity;
} BpeScratch;

void bpe_scratch_free(BpeScratch *scratch);

/* Appends to `tokens`, and fails only for lack of memory. Where the vocabulary has no unknown
 * token, what it lacks is dropped. */
bool bpe_encode(const Bpe *bpe, Span word, BpeScratch *scratch, pteron_tokens *tokens);
