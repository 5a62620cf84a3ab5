/* The loops of `map` and `scan`, which are unrolled to the most turns that the export allows. A
 * turn that the live length may not reach is guarded, as a branch is. */
#pragma once

#include "import/frame.h"

/* What a loop leaves in `target`: the last value of `source`, or all its values stacked. */
typedef struct LoopResult {
    int32_t target;
    int32_t source;
    bool is_stacked;
    LIST(Node *) rows;
    Node *last;
} LoopResult;

typedef struct Loop {
    Frame *frame;
    LIST(LoopResult) results;
    int32_t counter;
    Sym length;
    int64_t most_turns;
    int64_t turns;
    Sym outer_guard;
    size_t first_state; /* of the current turn */
} Loop;

/* Call it at the backward jump, once the first turn has been imported. */
bool loop_begin(Loop *loop, Frame *frame, const PteMethod *method, uint32_t jump);
/* Ends a turn, and says whether to import another. Check the graph once it says no. */
bool loop_continues(Loop *loop);
