/* Makes a model, and puts its weights on the GPU. It works in batches, and waits for each, so that
 * little of the file is ever in flight. */
#pragma once

#include "runtime/methods.h"

/* A constant on its way to the GPU, or else to an initial value. */
typedef struct Upload {
    Conversion conversion;
    Place place;
    InitialValue *initial;
} Upload;

typedef struct Loader {
    pteron_model *model;
    pteron_model_options options;
    Arena arena;
    Weights weights;
    size_t next;
    uint64_t bytes_done;
    PendingPipelines precompiled;
    Workspace workspace;
    HostBuffer scratch;

    /* Of the present batch. */
    LIST(Upload) uploads;
    size_t uploaded;
    const Graph *graph; /* until its plan is submitted */
    Plan plan;
    Tally tally;
    GpuRead read;
} Loader;

/* `editor` can be NULL. Call loader_end whatever happens. */
bool loader_begin(Loader *loader, pteron_device *device, pteron_program *program,
                  const pteron_model_options *options, const GraphEditor *editor, Error *error);
/* Resumable. */
bool loader_run(Loader *loader, Error *error);
/* The model, or NULL unless it `is_loaded`. */
pteron_model *loader_end(Loader *loader, bool is_loaded, Error *error);
