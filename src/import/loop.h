/* The loops of `map` and `scan`, as ExecuTorch emits them. */
#pragma once

#include "import/frame.h"

/* What a loop leaves in `target`: its last value, or all the values of `source` stacked. */
typedef struct LoopResult {
    int32_t target;
    int32_t source; /* -1 unless they are stacked */
    Node *variable;
} LoopResult;

typedef struct FileLoop {
    Frame *frame;
    Loop loop;
    LIST(LoopResult) results;
    int32_t counter;
    Sym length;
} FileLoop;

/* The instructions from the target of the backward jump at `jump` are imported between the two. */
bool file_loop_begin(FileLoop *loop, Frame *frame, const PteMethod *method, uint32_t jump);
bool file_loop_end(FileLoop *loop);
