#include "bpe.h"

#include <stdlib.h>

#include "unicode.h"

/* A token of the word, in a list that shortens as neighbors merge. */
typedef struct Symbol {
    int32_t id;
    int32_t previous; /* -1 for the first */
    int32_t next;     /* the word's count for the last */
    int32_t merged_id;
    uint32_t rank; /* of the merge with the next; 0 if there is none */
} Symbol;

typedef struct Word {
    const Bpe *bpe;
    Span text;
    Symbol *symbols;
    int32_t count;
    uint64_t *heap; /* a rank above a symbol's index, so that of equals the leftmost is first */
    size_t heap_size;
} Word;

/* The slot that holds the pair, or the free one where it belongs. */
static Merge *probe(const Bpe *bpe, int32_t left, int32_t right) {
    uint64_t pair = (uint64_t)left << 32 | (uint32_t)right;
    for (uint64_t i = pair * UINT64_C(0x9e3779b97f4a7c15) >> 32;; i++) {
        Merge *slot = &bpe->merges[i & (bpe->merge_capacity - 1)];
        if (!slot->rank || (slot->left == left && slot->right == right)) return slot;
    }
}

bool bpe_reserve_merges(Arena *arena, Bpe *bpe, size_t count) {
    bpe->merge_capacity = 1;
    while (bpe->merge_capacity <= 2 * count)
        bpe->merge_capacity *= 2;
    bpe->merges = ARENA_NEW(arena, Merge, bpe->merge_capacity);
    return bpe->merges;
}

void bpe_add_merge(Bpe *bpe, Merge merge) {
    *probe(bpe, merge.left, merge.right) = merge;
}

static void heap_push(Word *word, uint64_t entry) {
    size_t at = word->heap_size++;
    for (; at > 0 && entry < word->heap[(at - 1) / 2]; at = (at - 1) / 2)
        word->heap[at] = word->heap[(at - 1) / 2];
    word->heap[at] = entry;
}

static uint64_t heap_pop(Word *word) {
    uint64_t *heap = word->heap;
    uint64_t least = heap[0];
    uint64_t last = heap[--word->heap_size];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < word->heap_size; at = child) {
        if (child + 1 < word->heap_size && heap[child + 1] < heap[child]) child++;
        if (last <= heap[child]) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return least;
}

static void add_symbol(Word *word, int32_t id) {
    int32_t index = word->count++;
    word->symbols[index] = (Symbol){.id = id, .previous = index - 1, .next = index + 1};
}

static bool add_bytes(Word *word, Span bytes) {
    const Vocabulary *vocabulary = word->bpe->vocabulary;
    ONLY_IF(vocabulary_has_bytes(vocabulary, bytes));
    for (size_t i = 0; i < bytes.size; i++)
        add_symbol(word, vocabulary->byte_tokens[(uint8_t)bytes.chars[i]]);
    return true;
}

static bool add_character(Word *word, Span character) {
    int32_t id = vocabulary_find(word->bpe->vocabulary, character);
    if (id == NO_TOKEN) return add_bytes(word, character);
    add_symbol(word, id);
    return true;
}

static void split_into_symbols(Word *word) {
    const Bpe *bpe = word->bpe;
    int32_t unknown = bpe->vocabulary->unknown_token;
    bool previous_known = true;
    for (Span rest = word->text; rest.size;) {
        Span unit = {rest.chars, bpe->byte_level ? 1 : first_character(rest).size};
        bool known = bpe->byte_level ? add_bytes(word, unit) : add_character(word, unit);
        if (!known && unknown != NO_TOKEN && (previous_known || !bpe->fuse_unknown))
            add_symbol(word, unknown);
        previous_known = known;
        rest = span_from(rest, unit.size);
    }
}

static Merge find_merge(const Word *word, int32_t index) {
    const Symbol *left = &word->symbols[index];
    if (left->next == word->count) return (Merge){0};
    const Symbol *right = &word->symbols[left->next];
    if (word->bpe->merges) return *probe(word->bpe, left->id, right->id);

    /* Each byte made one symbol, so an index is also an offset into the text. */
    Span joined = span_slice(word->text, (size_t)index, (size_t)right->next);
    int32_t id = vocabulary_find(word->bpe->vocabulary, joined);
    return (Merge){.result = id, .rank = (uint32_t)(id + 1)};
}

static void offer_merge(Word *word, int32_t index) {
    Merge merge = find_merge(word, index);
    word->symbols[index].merged_id = merge.result;
    word->symbols[index].rank = merge.rank;
    if (merge.rank) heap_push(word, (uint64_t)merge.rank << 32 | (uint32_t)index);
}

static void merge_symbols(Word *word) {
    for (int32_t index = 0; index < word->count; index++)
        offer_merge(word, index);
    while (word->heap_size) {
        uint64_t entry = heap_pop(word);
        int32_t index = (int32_t)(entry & UINT32_MAX);
        Symbol *left = &word->symbols[index];
        if (left->rank != entry >> 32) continue; /* a neighbor has changed since the offer */

        Symbol *right = &word->symbols[left->next];
        left->id = left->merged_id;
        left->next = right->next;
        right->rank = 0;
        if (left->next < word->count) word->symbols[left->next].previous = index;
        if (left->previous >= 0) offer_merge(word, left->previous);
        offer_merge(word, index);
    }
}

void bpe_scratch_free(BpeScratch *scratch) {
    free(scratch->symbols);
    free(scratch->heap);
    *scratch = (BpeScratch){0};
}

static bool reserve(BpeScratch *scratch, size_t count) {
    if (count <= scratch->capacity) return true;
    bpe_scratch_free(scratch);
    TRY(count <= INT32_MAX);
    TRY(scratch->symbols = calloc(count, sizeof *scratch->symbols));
    /* Each symbol makes an offer, and each merge takes one and makes two. */
    TRY(scratch->heap = calloc(count, 2 * sizeof *scratch->heap));
    scratch->capacity = count;
    return true;
}

bool bpe_encode(const Bpe *bpe, Span word, BpeScratch *scratch, pteron_tokens *tokens) {
    int32_t whole = bpe->whole_words_first ? vocabulary_find(bpe->vocabulary, word) : NO_TOKEN;
    if (whole != NO_TOKEN) return tokens_append(tokens, whole);

    TRY(reserve(scratch, word.size));
    Word list = {.bpe = bpe, .text = word, .symbols = scratch->symbols, .heap = scratch->heap};
    split_into_symbols(&list);
    merge_symbols(&list);
    for (int32_t index = 0; index < list.count; index = list.symbols[index].next)
        TRY(tokens_append(tokens, list.symbols[index].id));
    return true;
}
