/* The tables and blobs of a language model, through a chat of two turns and a fresh start. */
#include "base/numbers.h"
#include "exercise.h"
#include "pteron_generate.h"

static void take_turn(pteron_generator *generator, uint32_t dice) {
    static const int32_t PROMPT[64];
    static const int32_t STOP_TOKEN = 1;
    pteron_sampling_options options = {sizeof options,     3, dice % 2,    dice / 2 % 2,
                                       dice / 4 % 2 * 0.5, 0, &STOP_TOKEN, 1};
    options.has_seed = true;
    options.replace_history = dice / 8 % 2;
    SUCCEEDS(pteron_generate, generator, PROMPT, 1 + dice / 8 % COUNT_OF(PROMPT), &options, NULL,
             NULL);
}

size_t LLVMFuzzerCustomMutator(uint8_t *input, size_t size, size_t capacity, unsigned seed) {
    Mutation mutation = {input, size, capacity, seed};
    return seed % 2 ? mutate_tables(mutation, 0) : mutate_blob(mutation, "VH00");
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    Parts parts = parts_split(input, size);
    pteron_model *model = load(&parts);
    pteron_generator *generator = NULL;
    if (model && SUCCEEDS(pteron_generator_create, model, NULL, &generator)) {
        take_turn(generator, parts.dice >> 4);
        take_turn(generator, parts.dice >> 13);
        SUCCEEDS(pteron_generator_reset, generator);
        take_turn(generator, parts.dice >> 22);
    }
    pteron_generator_release(generator);
    pteron_model_release(model);
    parts_free(&parts);
    return 0;
}
