/* The GPU memory in which plans run. One run uses it at a time, so all plans of a session share it,
 * and it only ever grows to what the largest needs. */
#pragma once

#include "base/arena.h"
#include "kernels/tensor.h"
#include "plan/receipt.h"

struct Workspace {
    Gpu *gpu;
    Arena arena;
    LIST(Buffer *) buffers;     /* all of them */
    LIST(Buffer *) temporaries; /* those that hold a plan's temporaries, the largest first */
    Buffer *results;            /* what a stage hands to the host */
    Buffer readback;
    Buffer *one; /* holds that number, for marks on the receipt */
    Tally tally;
    LIST(SentReceipt *) sent; /* those past the count are kept for their buffers */
    size_t sent_count;
    bool trusts_submits; /* to run whole, or to lose the device */
    bool has_stale_status;

    uint64_t generation; /* changes when a buffer is replaced, which spoils bind groups */
    uint64_t allocations;
};

bool workspace_init(Workspace *workspace, Gpu *gpu);
void workspace_free(Workspace *workspace);

/* An empty buffer that the workspace owns; NULL on failure. */
Buffer *workspace_add_buffer(Workspace *workspace);
Buffer *workspace_temporary(Workspace *workspace, size_t index);
/* Growing loses the contents. */
bool workspace_reserve(Workspace *workspace, Buffer *buffer, uint64_t size, Error *error);
/* Growing loses the receipt too, so none may be open. */
bool workspace_reserve_results(Workspace *workspace, uint64_t size, Error *error);
uint64_t workspace_bytes(const Workspace *workspace);
