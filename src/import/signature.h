/* Turns the records of a method's signature into sizes and checks. */
#pragma once

#include "format/signature.h"
#include "import/frame.h"

typedef struct Signature {
    Frame *frame;
    const PteMethod *method;
    Table axes;       /* the record of each dynamic one */
    Table assertions; /* by instruction */
} Signature;

/* A method that has none gives an empty one. */
bool signature_open(Signature *signature, Frame *frame, const PteMethod *method);
/* The size that an axis of an input must have. */
Sym signature_size(Signature *signature, uint32_t input, int axis, int64_t bound);
/* Once the inputs are declared. */
void signature_require(Signature *signature);
/* Checks what the model asserts at this instruction, if anything. */
void signature_assert(Signature *signature, uint32_t instruction);
