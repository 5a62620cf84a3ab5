/* A text passes through a list of steps on its way to the model. Each takes one piece of it, and
 * either rewrites the piece or cuts it into smaller ones. Every normalizer and pre-tokenizer of a
 * tokenizer.json comes down to these. */
#pragma once

#include "added.h"
#include "character_map.h"
#include "pattern.h"

typedef enum StepKind {
    STEP_NORMALIZE, /* to a Unicode normal form */
    STEP_MAP_CHARACTERS,
    STEP_STRIP, /* white space from the ends */
    STEP_PREPEND,
    STEP_REPLACE,
    STEP_SPLIT,
    STEP_ADDED_TOKENS,
} StepKind;

typedef enum PrependRule {
    PREPEND_ALWAYS,
    PREPEND_IF_MISSING,
    PREPEND_IF_MISSING_AT_START, /* of the whole input */
} PrependRule;

/* What becomes of each match. */
typedef enum SplitRule {
    SPLIT_ISOLATED,
    SPLIT_REMOVED,
    SPLIT_MERGED_WITH_PREVIOUS,
    SPLIT_MERGED_WITH_NEXT,
    SPLIT_CONTIGUOUS, /* it joins the matches that it touches */
} SplitRule;

typedef struct Step {
    StepKind kind;
    Pattern *pattern; /* what is replaced, or split at */
    Span text;        /* what replaces it, or is prepended */
    bool composed;    /* NFC or NFKC */
    bool compatible;  /* NFKC or NFKD */
    const CharacterMap *map;
    bool strip_left;
    bool strip_right;
    PrependRule prepend;
    SplitRule split;
    bool inverted; /* what lies between the matches counts as the matches */
    const AddedTokens *added;
} Step;

/* Encoding recurses once for each step. Real files have fewer than ten. */
enum { MAX_STEPS = 64 };

typedef struct Steps {
    Step items[MAX_STEPS];
    size_t count;
    bool need_unicode; /* they go by its tables, which grow with each version */
} Steps;

/* Both copy the step's text. The second compiles `source` as its pattern. */
bool steps_add(Arena *arena, Steps *steps, Step step, Error *error);
bool steps_add_search(Arena *arena, Steps *steps, Step step, Span source, PatternSyntax syntax,
                      Error *error);
void steps_free(Steps *steps);

typedef struct Piece {
    Span text;
    bool starts_input;
} Piece;

/* Applies a step that does not cut the piece, and appends the result to `out_text`. */
bool step_rewrite(const Step *step, Piece piece, Searcher *searcher, Text *out_text);

/* Applies several such steps to a span, and points it at the result, in the arena. */
bool steps_rewrite(Arena *arena, const Step *steps, size_t count, Searcher *searcher, Span *span);
