/* The text of a generation, which is held back for as long as it could begin a stop string. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

/* The end of a token's text. */
typedef struct TextMark {
    size_t size;
    int64_t history_tokens;
} TextMark;

typedef struct Transcript {
    Arena arena;
    LIST(const char *) stops;
    LIST(TextMark) marks;
    Text text;
    size_t shown;     /* bytes of the text that have been let through */
    bool has_stopped; /* a stop string follows those */
} Transcript;

/* Forgets the text before. It will follow a history of that many tokens. */
bool transcript_begin(Transcript *t, const char *const *stops, size_t count,
                      int64_t history_tokens);
/* Adds the text that the history's last token completes. If it `is_last`, none is held back. */
bool transcript_add(Transcript *t, const char *text, size_t size, int64_t history_tokens,
                    bool is_last);
/* The last token whose text has been shown in full. */
TextMark transcript_last_shown(const Transcript *t);
void transcript_free(Transcript *t);
