/* A device's compiled shaders, by recipe. */
#pragma once

#include <pthread.h>

#include "base/table.h"
#include "kernels/kernels.h"

typedef struct Pipelines {
    Gpu *gpu;
    int64_t most_turns;   /* that the loops of one thread can take, or 0 if any number can */
    pthread_mutex_t lock; /* of what follows */
    Arena arena;
    Table by_recipe;
} Pipelines;

/* Shaders that are compiling while the host does something else. */
typedef struct PendingPipelines {
    Arena arena;
    const char **recipes;
    GpuShader *shaders;
    size_t count;
    GpuCompilation *compilation;
} PendingPipelines;

/* Starts on those that the dispatches need and the device lacks. Finish whatever happens. */
bool pipelines_start(Pipelines *pipelines, const Dispatch *dispatches, size_t count,
                     PendingPipelines *pending, Error *error);
bool pipelines_finish(Pipelines *pipelines, PendingPipelines *pending, Error *error);

/* Gives each command the pipeline of its dispatch. Those that are new are compiled together. */
bool pipelines_provide(Pipelines *pipelines, const Dispatch *dispatches, GpuDispatch *commands,
                       size_t count, Error *error);
