/* Builds a model's graphs, and makes room on the GPU for their weights. */
#pragma once

#include "runtime/objects.h"

typedef struct Weight {
    uint32_t method;
    const Node *node;
    uint64_t bytes;
} Weight;

typedef LIST(Weight) Weights;

/* `editor` can be NULL. The weights are listed in `scratch`, and are yet to be written. */
bool build_methods(pteron_model *model, const pteron_model_options *options,
                   const GraphEditor *editor, Arena *scratch, Weights *out_weights, Error *error);
