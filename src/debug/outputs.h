/* What a normal run returns, against what the reference returned. This needs no lineage. */
#pragma once

#include "debug/capture.h"
#include "debug/reference.h"
#include "pteron_debug.h"

typedef struct ComparedOutput {
    uint32_t index;              /* among the method's */
    pteron_compared_value value; /* only its shape and difference */
} ComparedOutput;

typedef LIST(ComparedOutput) ComparedOutputs;

typedef struct OutputRules {
    double tolerance; /* the caller's, or 0 */
    double rounding;  /* the tolerance of the coarsest result on the way, or 0 */
    bool must_fit;    /* or else an output of another shape or kind is left out */
} OutputRules;

/* An older reference has none. */
uint32_t reference_output_count(const Reference *reference);

bool compare_outputs(const Capture *run, const Reference *reference, OutputRules rules,
                     Arena *arena, ComparedOutputs *out_outputs, Error *error);
