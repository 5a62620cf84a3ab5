/* Small shaders that find out what an adapter does not say. */
#pragma once

#include "plan/pipelines.h"

enum { PROBE_BUFFERS = 3 };

typedef struct Probes {
    uint32_t subgroup_skew; /* anything but 0 fails that probe, for tests */
    int finished;
    GpuBuffer *buffers[PROBE_BUFFERS];
    GpuDispatch command;
    GpuRead read;
} Probes;

/* Makes the GPU forgo subgroups that are not as our kernels need. And some software adapters, such
 * as Mesa 22's, silently end a shader's loops after 65,535 turns in all: for one of those, this
 * sets `pipelines->most_turns`. Resumable. */
bool run_probes(Probes *probes, Pipelines *pipelines, Error *error);
