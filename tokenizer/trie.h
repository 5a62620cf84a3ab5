/* Spellings in a tree with a level for each byte, to find all that start a text in one pass. */
#pragma once

#include "vocabulary.h"

typedef struct TrieNode {
    const struct TrieNode *children; /* in the order of their bytes */
    int32_t id;                      /* of the token that ends here, or NO_TOKEN */
    uint16_t child_count;
    uint8_t byte;
} TrieNode;

typedef struct TrieKey {
    Span spelling;
    int32_t id;
} TrieKey;

/* Building recurses once for each byte, and a search from each place in a text takes as many steps.
 * SentencePiece's tokens have up to 16 characters by default. */
enum { MAX_KEY_BYTES = 512 };

/* Sorts the keys. Of those with one spelling, the largest id counts. */
bool trie_build(Arena *arena, TrieKey *keys, size_t count, TrieNode *out_root);

/* NULL if no spelling goes on with this byte. */
const TrieNode *trie_child(const TrieNode *node, uint8_t byte);
