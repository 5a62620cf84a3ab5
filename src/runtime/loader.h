/* Puts a model's weights on the GPU. It works in batches: after each step, the caller lets `read`
 * complete, so that little of the file is ever in flight. */
#pragma once

#include "runtime/methods.h"

typedef struct Loader {
    pteron_model *model;
    Arena arena;
    Weights weights;
    size_t next;
    uint64_t bytes_done;
    Workspace workspace;
    Plan plan;
    Tally tally;
    GpuRead read;
} Loader;

/* Starts with build_methods. Call loader_end whatever happens. */
bool loader_begin(Loader *loader, pteron_model *model, const pteron_model_options *options,
                  const GraphEditor *editor, Error *error);
bool loader_step(Loader *loader, bool *out_is_done, Error *error);
void loader_end(Loader *loader);
