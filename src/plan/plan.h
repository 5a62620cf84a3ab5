/* A plan is one stage of a graph at live shapes, as a list of commands that is ready to submit. The
 * first run and every change of shape come through here alike. */
#pragma once

#include "plan/pipelines.h"
#include "plan/selection.h"
#include "plan/workspace.h"

typedef struct Place {
    Buffer *buffer;
    uint64_t offset;
} Place;

typedef struct PlanRequest {
    const Graph *graph;
    const Number *values;
    uint32_t stage;
    /* If this is not NULL, the plan computes these weights, and is no stage of a run. */
    const Node *const *weights_to_load;
    size_t weight_count;

    const Place *weights; /* by node */
    Buffer **carried;     /* by node: where values wait for a later stage; made as needed */
    Buffer *const *states;
    Workspace *workspace;
    Pipelines *pipelines;
    const DeviceProfile *profile;
    Tuning tuning;
} PlanRequest;

/* An input or a constant that the host writes, or a result that it reads. */
typedef struct Transfer {
    const Node *node;
    Storage *storage;
    uint32_t output; /* the index of an output */
} Transfer;

struct Plan {
    Arena arena;
    LIST(Transfer) uploads;
    LIST(Transfer) downloads;
    LIST(Transfer) carries; /* to later stages */
    LIST(Storage *) storages;
    Storage *status;
    uint64_t result_bytes;
    uint64_t peak_live_bytes;

    Dispatch *dispatches;
    GpuDispatch *commands;
    size_t count;

    const Assumption *assumptions;
    size_t assumption_count;
    const Patch *patches;
    size_t patch_count;
    uint32_t *words;
    size_t word_count;
    GpuBuffer *parameters;
    uint64_t generation;     /* of the workspace that it is bound to; 0 if it is not bound */
    Selection selections[2]; /* with everything, and with the output that was last skipped */
};

/* Free the plan whether or not it was made. */
bool plan_make(Plan *plan, const PlanRequest *request, Error *error);
void plan_free(Plan *plan, Gpu *gpu);
/* After a failure of the GPU, what the plan had there is in doubt. It will be made again. */
void plan_leave_gpu(Plan *plan, Gpu *gpu);
/* Only starts compiling the pipelines that the plan would need. */
bool plan_precompile(const PlanRequest *request, PendingPipelines *pending, Error *error);
bool plan_fits(const Plan *plan, const Number *values);

/* Readies the plan for a run with these values. For a warm plan, that is at most one write. */
bool plan_prepare(Plan *plan, Workspace *workspace, const Number *values, Error *error);
