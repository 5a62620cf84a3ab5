/* The signature that pteron.export stores with a program. */
#include "exercise.h"

size_t LLVMFuzzerCustomMutator(uint8_t *input, size_t size, size_t capacity, unsigned seed) {
    return mutate_method((Mutation){input, size, capacity, seed}, "pteron_signature.");
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    return fuzz_program(input, size);
}
