/* The one or two .ptd files of a valid program. */
#include "exercise.h"

size_t LLVMFuzzerCustomMutator(uint8_t *input, size_t size, size_t capacity, unsigned seed) {
    Parts parts = parts_split(input, size);
    size_t part = parts.count > 2 ? 1 + seed % 2 : 1;
    parts_free(&parts);
    return mutate_tables((Mutation){input, size, capacity, seed}, part);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    return fuzz_program(input, size);
}
