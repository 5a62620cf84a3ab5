#include "trie.h"

#include <stdlib.h>

#include "base/numbers.h"

static int by_spelling_then_id(const void *left, const void *right) {
    const TrieKey *a = left, *b = right;
    size_t a_size = a->spelling.size, b_size = b->spelling.size;
    int order = memcmp(a->spelling.chars, b->spelling.chars, MIN(a_size, b_size));
    if (order) return order;
    return a_size != b_size ? (a_size > b_size) - (a_size < b_size) : a->id - b->id;
}

static uint8_t byte_at(const TrieKey *key, size_t depth) {
    return (uint8_t)key->spelling.chars[depth];
}

/* The end of the keys that share the first one's byte. */
static const TrieKey *end_of_branch(const TrieKey *first, const TrieKey *end, size_t depth) {
    const TrieKey *key = first;
    while (key < end && byte_at(key, depth) == byte_at(first, depth))
        key++;
    return key;
}

/* The keys are sorted, and share `depth` bytes. */
static bool grow(Arena *arena, TrieNode *node, const TrieKey *first, const TrieKey *end,
                 size_t depth) {
    for (node->id = NO_TOKEN; first < end && first->spelling.size == depth; first++)
        node->id = first->id;
    for (const TrieKey *key = first; key < end; key = end_of_branch(key, end, depth))
        node->child_count++;
    if (!node->child_count) return true;

    TrieNode *child = ARENA_NEW(arena, TrieNode, node->child_count);
    TRY(node->children = child);
    for (const TrieKey *next; first < end; first = next, child++) {
        next = end_of_branch(first, end, depth);
        child->byte = byte_at(first, depth);
        TRY(grow(arena, child, first, next, depth + 1));
    }
    return true;
}

bool trie_build(Arena *arena, TrieKey *keys, size_t count, TrieNode *out_root) {
    qsort(keys, count, sizeof *keys, by_spelling_then_id);
    *out_root = (TrieNode){0};
    return grow(arena, out_root, keys, keys + count, 0);
}

const TrieNode *trie_child(const TrieNode *node, uint8_t byte) {
    for (size_t low = 0, high = node->child_count; low < high;) {
        size_t middle = (low + high) / 2;
        const TrieNode *child = &node->children[middle];
        if (child->byte == byte) return child;
        if (child->byte < byte)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}
