/* A program that a test makes by hand, and writes as a .pte with no exporter. */
#pragma once

#include "base/text.h"
#include "format/pte.h"

/* A zeroed one is empty. Equal values or instructions in a row share one table in the file. */
typedef struct Draft {
    Arena arena;
    LIST(FileValue) values;
    LIST(Instruction) instructions;
    LIST(int32_t) inputs;
    LIST(int32_t) outputs;
    const uint8_t *source; /* what the tensors' data ranges refer to; the rest of one is zeros */
    size_t extra_methods;  /* that are the same as the first */
} Draft;

#define INDICES(...) \
    ((Indices){(const int32_t[]){__VA_ARGS__}, COUNT_OF(((const int32_t[]){__VA_ARGS__}))})

/* These return the index of the new value. */
int32_t draft_value(Draft *draft, FileValue value);
int32_t draft_tensor(Draft *draft, FileTensor tensor);
int32_t draft_int(Draft *draft, int64_t value);
int32_t draft_list(Draft *draft, Indices items);

int32_t draft_input(Draft *draft, int32_t value);
void draft_output(Draft *draft, int32_t value);
/* Returns the instruction's index. */
uint32_t draft_instruction(Draft *draft, Instruction instruction);
/* Returns the last argument, which is the result. */
int32_t draft_call(Draft *draft, const char *name, Indices arguments);

/* Frees the draft. */
Text draft_write(Draft *draft);
