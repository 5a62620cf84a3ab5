/* The part of a plan that a run submits. Skipping an output only masks the plan's commands:
 * planning again could change the order of sums, and what is kept must stay the same to the bit. */
#pragma once

#include "graph/graph.h"
#include "kernels/tensor.h"

typedef struct Discard {
    bool is_active;
    uint32_t output;
    bool is_strict; /* then only the dispatches of the operator that makes the output can go */
} Discard;

typedef struct Selection {
    Discard discard;
    GpuDispatch *commands;
    uint32_t *indices; /* of those commands in the plan */
    size_t count;
    uint64_t work;
    bool reports_status; /* whether any of them can report a fault */
    uint64_t generation; /* of the bindings that it copied; 0 if it is not made yet */
    bool has_run;
    GpuRecording *recording; /* of the next run, made while the GPU worked on the last; or NULL */
} Selection;

typedef struct Plan Plan;

/* The plan must be prepared. The result is good until it is next prepared; NULL on failure. */
Selection *plan_select(Plan *plan, const Graph *graph, Gpu *gpu, Discard discard);
/* For when its bindings or its choice no longer hold. */
void selection_forget(Selection *selection, Gpu *gpu);

static inline bool discards(Discard discard, size_t output) {
    return discard.is_active && discard.output == output;
}
