#include "added.h"

#include <stdlib.h>

#include "unicode.h"

static uint8_t first_byte(Span text) {
    return (uint8_t)text.chars[0];
}

static int by_first_byte_then_longest(const void *left, const void *right) {
    Span a = ((const AddedToken *)left)->spelling;
    Span b = ((const AddedToken *)right)->spelling;
    if (first_byte(a) != first_byte(b)) return first_byte(a) - first_byte(b);
    return (a.size < b.size) - (a.size > b.size);
}

void added_index(AddedTokens *added) {
    AddedToken *tokens = added->list.items;
    size_t count = added->list.count;
    if (count) qsort(tokens, count, sizeof *tokens, by_first_byte_then_longest);
    for (size_t byte = 0, at = 0; byte <= 256; byte++) {
        while (at < count && first_byte(tokens[at].spelling) < byte)
            at++;
        added->bucket_starts[byte] = at;
    }
}

static const AddedToken *longest_prefix(const AddedTokens *added, Span text) {
    const size_t *bucket = &added->bucket_starts[first_byte(text)];
    for (size_t i = bucket[0]; i < bucket[1]; i++)
        if (span_starts_with(text, added->list.items[i].spelling)) return &added->list.items[i];
    return NULL;
}

static bool touches_word(Span text, size_t start, size_t end) {
    return (start > 0 && is_word_character(last_character(span_slice(text, 0, start)).code)) ||
           (end < text.size && is_word_character(first_character(span_from(text, end)).code));
}

static AddedMatch take_white_space(AddedMatch match, Span text, size_t from) {
    while (match.token->strip_left && match.start > from) {
        Character before = last_character(span_slice(text, from, match.start));
        if (!is_white_space(before.code)) break;
        match.start -= before.size;
    }
    while (match.token->strip_right && match.end < text.size) {
        Character after = first_character(span_from(text, match.end));
        if (!is_white_space(after.code)) break;
        match.end += after.size;
    }
    return match;
}

AddedMatch added_find(const AddedTokens *added, Span text, size_t from, bool parse_special) {
    for (size_t start = from, end; start < text.size; start = end) {
        const AddedToken *token = longest_prefix(added, span_from(text, start));
        end = start + (token ? token->spelling.size : 1);
        if (!token || (token->special && !parse_special)) continue;
        if (token->whole_word && touches_word(text, start, end)) continue;
        return take_white_space((AddedMatch){token, start, end, start}, text, from);
    }
    return (AddedMatch){NULL, text.size, text.size};
}
