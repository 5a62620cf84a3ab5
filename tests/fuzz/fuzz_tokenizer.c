/* A tokenizer of either kind, and then a text, which is encoded and decoded. */
#include "exercise.h"
#include "pteron_tokenizer.h"
#include "require.h"

static void decode(pteron_tokenizer *tokenizer, const pteron_tokens *tokens, uint32_t dice) {
    pteron_decoder_options options = {sizeof options, dice & 1U, dice & 2U};
    int64_t count = pteron_tokenizer_describe(tokenizer)->vocabulary_size;
    pteron_decoder *decoder;
    pteron_text text;
    REQUIRE(SUCCEEDS(pteron_decoder_create, tokenizer, &options, &decoder));
    for (size_t i = 0; i < tokens->count; i++) {
        REQUIRE(tokens->ids[i] >= 0 && tokens->ids[i] < count);
        REQUIRE(SUCCEEDS(pteron_decoder_push, decoder, tokens->ids[i], &text));
        REQUIRE(text.chars[text.size] == '\0');
    }
    /* A model can give any token, and even one that the vocabulary lacks. */
    for (; dice; dice /= 4)
        SUCCEEDS(pteron_decoder_push, decoder, (int32_t)(dice % (count + 2)) - 1, &text);
    text = pteron_decoder_finish(decoder);
    REQUIRE(text.chars[text.size] == '\0');
    pteron_decoder_release(decoder);
}

size_t LLVMFuzzerCustomMutator(uint8_t *input, size_t size, size_t capacity, unsigned seed) {
    return mutate_part((Mutation){input, size, capacity, seed}, seed % 4 == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    Parts parts = parts_split(input, size);
    const pteron_source *text = &parts.files[1];
    uint32_t dice = parts.dice;
    pteron_encode_options options = {sizeof options, dice & 1U, dice & 2U, dice & 4U, dice & 8U};
    pteron_tokenizer *tokenizer;
    pteron_tokens tokens = {0};
    if (SUCCEEDS(pteron_tokenizer_open, &parts.files[0], &tokenizer)) {
        SUCCEEDS(pteron_tokenizer_encode, tokenizer, text->bytes, text->size, &options, &tokens);
        decode(tokenizer, &tokens, dice / 16);
    }
    pteron_tokens_release(&tokens);
    pteron_tokenizer_release(tokenizer);
    parts_free(&parts);
    return 0;
}
