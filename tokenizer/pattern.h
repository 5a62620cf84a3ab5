/* Strings and regular expressions to search for, on PCRE2. */
#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "span.h"

typedef pcre2_code Pattern;

typedef enum PatternSyntax {
    PATTERN_LITERAL,
    PATTERN_REGEX,     /* of fancy-regex, which tiktoken uses: ^ and $ match at the text's ends */
    PATTERN_ONIGURUMA, /* a tokenizer.json's default: they match at those of each line */
} PatternSyntax;

/* Refuses an expression that PCRE2 would read differently from the engines of other tokenizers. */
bool pattern_compile(Span source, PatternSyntax syntax, Pattern **out_pattern, Error *error);
void pattern_free(Pattern *pattern);

/* Memory that is reused from search to search. It starts zeroed but for `error` and `room`. */
typedef struct Searcher {
    pcre2_match_data *data;
    pcre2_match_context *context;
    Error *error;
    uint64_t room; /* for all that is yet to be rewritten, since steps can multiply a text */
} Searcher;

/* The room for the rewriting of this many bytes. */
static inline uint64_t room_for(size_t size) {
    return 256 * (uint64_t)size + (1 << 16);
}

void searcher_free(Searcher *searcher);

typedef struct Match {
    bool found;
    size_t start; /* both are the text's size if nothing is found */
    size_t end;
} Match;

/* Moves on from a match, which starts zeroed. As in other tokenizers, an empty match right after
 * another is passed over. The text is well formed. */
bool pattern_find_next(const Pattern *pattern, Span text, Searcher *searcher, Match *match);
