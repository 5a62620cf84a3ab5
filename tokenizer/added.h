/* Added tokens: strings that become one token wherever they stand, before the model sees them. */
#pragma once

#include "span.h"

typedef struct AddedToken {
    Span spelling; /* not empty */
    int32_t id;
    bool special;
    bool whole_word;  /* matches only where no word character touches it */
    bool strip_left;  /* takes the white space before it too */
    bool strip_right; /* and after it */
} AddedToken;

typedef struct AddedTokens {
    LIST(AddedToken) list;
    size_t bucket_starts[257]; /* in the list, of the tokens with each first byte */
} AddedTokens;

/* Call this once the list is complete. */
void added_index(AddedTokens *added);

typedef struct AddedMatch {
    const AddedToken *token; /* NULL if nothing is found; both offsets are then the text's size */
    size_t start;
    size_t end;
    size_t spelling_start; /* past any white space that the token takes */
} AddedMatch;

/* The leftmost token at or after `from`, and of those the longest. */
AddedMatch added_find(const AddedTokens *added, Span text, size_t from, bool parse_special);
