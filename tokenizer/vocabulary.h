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
    Table by_spelling;        /* those that the model can make */
    int32_t byte_tokens[256]; /* NO_TOKEN where there is none */
    int32_t unknown_token;    /* for what has no token, or NO_TOKEN */
} Vocabulary;

/* Makes room for every id below `count`. */
bool vocabulary_init(Arena *arena, Vocabulary *vocabulary, size_t count);

/* The token's text starts as a copy of its spelling. */
bool vocabulary_add(Arena *arena, Vocabulary *vocabulary, int32_t id, Span spelling);

/* An id, or NO_TOKEN. */
int32_t vocabulary_find(const Vocabulary *vocabulary, Span spelling);
/* The token such as <0x0A> that stands for a byte, or NO_TOKEN. */
int32_t vocabulary_find_fallback(const Vocabulary *vocabulary, uint8_t byte);

/* Makes those tokens the `byte_tokens`. */
void vocabulary_fall_back_on_bytes(Vocabulary *vocabulary);
/* Or those that are spelled as the byte itself. */
void vocabulary_use_raw_bytes(Vocabulary *vocabulary);
bool vocabulary_has_bytes(const Vocabulary *vocabulary, Span bytes);
