/* An ExecuTorch program with its .ptd files, decoded. Weights stay in the files. */
#pragma once

#include "base/sha256.h"
#include "base/table.h"
#include "format/source.h"
#include "format/values.h"

typedef enum InstructionKind {
    INSTRUCTION_KERNEL = 1,
    INSTRUCTION_DELEGATE,
    INSTRUCTION_MOVE,
    INSTRUCTION_JUMP_IF_FALSE,
    INSTRUCTION_FREE,
} InstructionKind;

typedef struct Delegate {
    const char *backend;
    FileRange blob;
} Delegate;

typedef struct Instruction {
    InstructionKind kind;
    const char *name;         /* of a kernel, such as "aten::add.out" */
    const Delegate *delegate; /* of a delegate call */
    Indices arguments;        /* of either */
    int32_t source;           /* the value moved, or the jump's condition */
    uint32_t target;          /* the value moved to, or the instruction jumped to */
} Instruction;

/* pteron.export leaves a move of a value to itself where the model asserts something of it. */
static inline bool marks_assertion(const Instruction *instruction) {
    return instruction->kind == INSTRUCTION_MOVE &&
           (uint32_t)instruction->source == instruction->target;
}

typedef struct Records Records;

typedef struct PteMethod {
    const char *name;
    FileValues values;
    Indices inputs;
    Indices outputs;
    Instruction *instructions;
    uint32_t instruction_count;
    const Records *signature; /* or NULL */
} PteMethod;

typedef struct Pte {
    Arena arena;
    Source *files; /* as FileRange numbers them */
    size_t file_count;
    Table named_data;
    PteMethod *methods;
    uint32_t method_count; /* without those that hold signatures */
    bool is_trusted;       /* to be right where it cannot prove that */
    bool is_lone_blob;     /* whose caller knows which sizes may vary */
} Pte;

/* Close the program whether or not it opened. */
bool pte_open(Pte *pte, const pteron_source *program, const pteron_source *data, size_t data_count,
              Error *error);
void pte_close(Pte *pte);

bool pte_read(const Pte *pte, FileRange range, void *into, Error *error);
bool pte_hash(const Pte *pte, FileRange range, Sha256 *hash, Error *error);
