/* A device's compiled shaders, by recipe. */
#pragma once

#include "base/table.h"
#include "kernels/kernels.h"

typedef struct Pipelines {
    Gpu *gpu;
    Arena arena;
    Table by_recipe;
} Pipelines;

/* Gives each command the pipeline of its dispatch. Those that are new are compiled together. */
bool pipelines_provide(Pipelines *pipelines, const Dispatch *dispatches, GpuDispatch *commands,
                       size_t count, Arena *scratch, Error *error);
