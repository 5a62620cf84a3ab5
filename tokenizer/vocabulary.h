/* Tokens by id, and ids by spelling. */
#pragma once

#include "base/table.h"
#include "span.h"

enum { NO_TOKEN = -1 };

typedef struct Token {
    Span text; /* what it decodes to; an id that the file leaves out has none */
    bool special;
} Token;

typedef struct Vocabulary {
    Token *tokens;
    size_t count;
    Table by_spelling; /* those that BPE can make */
} Vocabulary;

/* Makes room for every id below `count`. */
bool vocabulary_init(Arena *arena, Vocabulary *vocabulary, size_t count);

/* The token's text starts as a copy of its spelling. */
bool vocabulary_add(Arena *arena, Vocabulary *vocabulary, int32_t id, Span spelling);

/* An id, or NO_TOKEN. */
int32_t vocabulary_find(const Vocabulary *vocabulary, Span spelling);
