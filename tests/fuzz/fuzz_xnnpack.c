/* The XNNPACK blobs of a valid program. */
#include "exercise.h"

size_t LLVMFuzzerCustomMutator(uint8_t *input, size_t size, size_t capacity, unsigned seed) {
    return mutate_blob((Mutation){input, size, capacity, seed}, "XH00");
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    return fuzz_program(input, size);
}
