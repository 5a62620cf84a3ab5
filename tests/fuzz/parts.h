/* A fuzzer's input is one string of bytes, so the files of a case are joined with a separator. */
#pragma once

#include "pteron.h"

enum { MAX_PARTS = 5 };

/* Each is a copy of exactly its size, so that the sanitizer sees a read past its end. Those that
 * the input lacks are empty. */
typedef struct Parts {
    pteron_source files[MAX_PARTS];
    size_t count;
    uint32_t dice; /* a hash of the input, for a target's choices */
} Parts;

Parts parts_split(const uint8_t *input, size_t size);
void parts_free(Parts *parts);

typedef struct Mutation {
    uint8_t *input;
    size_t size;
    size_t capacity;
    uint32_t seed;
} Mutation;

/* A number below `limit`, or 0. */
size_t draw(Mutation *mutation, size_t limit);
/* One that is near `old`, small, or at an edge of some type. */
int64_t draw_number(Mutation *mutation, int64_t old);

/* Each returns the new size of the input. This one changes a part in any of libFuzzer's ways. */
size_t mutate_part(Mutation mutation, size_t part);
/* These change numbers and move nothing, which would break every offset of a FlatBuffer. */
size_t mutate_tables(Mutation mutation, size_t part);
size_t mutate_blob(Mutation mutation, const char *magic);
/* In the values of a method whose name starts so. They lie just before it. */
size_t mutate_method(Mutation mutation, const char *name);

/* What a target gives libFuzzer. */
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *input, size_t size, size_t capacity, unsigned seed);
