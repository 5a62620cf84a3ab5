/* The lineage of a valid program, through tracing, comparison, profiles and reports. */
#include "exercise.h"

size_t LLVMFuzzerCustomMutator(uint8_t *input, size_t size, size_t capacity, unsigned seed) {
    return mutate_part((Mutation){input, size, capacity, seed}, 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    return fuzz_debugging(input, size);
}
