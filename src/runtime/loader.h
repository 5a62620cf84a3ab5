/* Puts a model's weights on the GPU. It works in batches and never waits: after each step, the
 * caller lets `read` complete, so that little of the file is ever in flight. */
#pragma once

#include "runtime/objects.h"

typedef struct Weight {
    uint32_t method;
    const Node *node;
    uint64_t bytes;
} Weight;

typedef struct Loader {
    pteron_model *model;
    Arena arena;
    LIST(Weight) weights;
    size_t next;
    uint64_t bytes_done;
    Workspace workspace;
    Plan plan;
    const Graph *graph; /* of the plan */
    GpuRead read;
} Loader;

/* Builds the methods' graphs and makes room for their weights. Call loader_end whatever happens. */
bool loader_begin(Loader *loader, pteron_model *model, Error *error);
bool loader_step(Loader *loader, bool *out_is_done, Error *error);
void loader_end(Loader *loader);
