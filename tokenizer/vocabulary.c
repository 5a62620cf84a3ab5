#include "vocabulary.h"

bool vocabulary_init(Arena *arena, Vocabulary *vocabulary, size_t count) {
    *vocabulary = (Vocabulary){.tokens = ARENA_NEW(arena, Token, count), .count = count};
    return vocabulary->tokens;
}

bool vocabulary_add(Arena *arena, Vocabulary *vocabulary, int32_t id, Span spelling) {
    Token *token = &vocabulary->tokens[id];
    token->text = spelling;
    return span_keep(arena, &token->text) &&
           table_put(arena, &vocabulary->by_spelling, spelling.chars, spelling.size, token);
}

int32_t vocabulary_find(const Vocabulary *vocabulary, Span spelling) {
    const Token *token = table_get(&vocabulary->by_spelling, spelling.chars, spelling.size);
    return token ? (int32_t)(token - vocabulary->tokens) : NO_TOKEN;
}
