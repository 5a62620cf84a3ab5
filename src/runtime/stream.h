/* Hands a plan's commands to the GPU, in submits that are too short to look like a hang. */
#pragma once

#include "runtime/objects.h"

enum { MAX_COPIES = 16 };

typedef struct Stream {
    const pteron_device *device;
    Workspace *workspace;
    const Graph *graph;
    pteron_run_report *report; /* counts the submits and the waits */
    bool follows_other_work;   /* so the GPU gains nothing by an early start */

    /* What is not submitted yet. */
    GpuCommands commands;
    GpuCopy copies[MAX_COPIES];
} Stream;

/* Whether a selection's dispatches are few and light enough for one submit. */
bool fits_one_submit(const Selection *selection, const pteron_device *device);

bool stream_copy(Stream *stream, GpuCopy copy, Error *error);
bool stream_dispatch(Stream *stream, const Plan *plan, const Selection *selection, Error *error);
/* Submits the rest, for a later readback to prove. */
bool stream_flush(Stream *stream, Error *error);
/* Submits the rest, and then these copies to the readback, which must end with the receipt. */
bool stream_finish(Stream *stream, GpuCopies results, Error *error);
/* Submits the rest, and closes the receipt. Where it can block, it waits for that and checks it. */
bool stream_settle(Stream *stream, Error *error);

static inline GpuCopy copy_to_readback(const Workspace *workspace, uint64_t offset, uint64_t size) {
    return (GpuCopy){workspace->results->handle, workspace->readback.handle, offset, offset, size};
}
