#include "vocabulary.h"

#include <stdio.h>

bool vocabulary_init(Arena *arena, Vocabulary *vocabulary, size_t count) {
    *vocabulary = (Vocabulary){
        .tokens = ARENA_NEW(arena, Token, count), .count = count, .unknown_token = NO_TOKEN};
    for (int byte = 0; byte < 256; byte++)
        vocabulary->byte_tokens[byte] = NO_TOKEN;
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

int32_t vocabulary_find_fallback(const Vocabulary *vocabulary, uint8_t byte) {
    char spelling[sizeof "<0xFF>"];
    snprintf(spelling, sizeof spelling, "<0x%02X>", byte);
    return vocabulary_find(vocabulary, span_of(spelling));
}

void vocabulary_fall_back_on_bytes(Vocabulary *vocabulary) {
    for (int byte = 0; byte < 256; byte++)
        vocabulary->byte_tokens[byte] = vocabulary_find_fallback(vocabulary, (uint8_t)byte);
}

void vocabulary_use_raw_bytes(Vocabulary *vocabulary) {
    for (int byte = 0; byte < 256; byte++)
        vocabulary->byte_tokens[byte] = vocabulary_find(vocabulary, (Span){&(char){(char)byte}, 1});
}

bool vocabulary_has_bytes(const Vocabulary *vocabulary, Span bytes) {
    for (size_t i = 0; i < bytes.size; i++)
        ONLY_IF(vocabulary->byte_tokens[(uint8_t)bytes.chars[i]] != NO_TOKEN);
    return true;
}
