/* SentencePiece's normalizer: a table from short strings to what replaces them. */
#pragma once

#include "span.h"

typedef struct CharacterMap CharacterMap;

/* Checks the whole map, so that no search of it has to. */
bool character_map_read(Arena *arena, Span base64, const CharacterMap **out_map, Error *error);

/* A place in a well-formed text. It starts zeroed but for `rest`. */
typedef struct MapCursor {
    Span rest;
    size_t grapheme_size; /* of what is left of one that goes a character at a time */
} MapCursor;

/* Moves past a grapheme or a character, and gives what it becomes. Some text must be left. */
Span character_map_next(const CharacterMap *map, MapCursor *cursor);
