/* The driver's pipeline cache, kept in a file from one process to the next. Nothing here can fail:
 * without a valid file, compiling takes longer. */
#pragma once

#include "base/text.h"
#include "gpu/webgpu_library.h"

enum { MAX_CACHE_BYTES = 32 << 20 };

/* The file holds a checksum, and then the driver's bytes. */
typedef struct PipelineCache PipelineCache;
struct PipelineCache {
    const WebGpu *api;
    WGPUDevice device;
    Text path;
    Text draft_path;
    size_t saved_size; /* of the driver's bytes; only a new pipeline changes it */

    /* These belong to the lock that all caches share. */
    PipelineCache *next;
    bool has_saver;
    bool has_news;
    bool is_ending;
};

/* NULL if the user wants none. The device has no pipelines yet. */
PipelineCache *pipeline_cache_open(const WebGpu *api, WGPUDevice device);
/* Says that pipelines were compiled. Another thread saves them shortly. */
void pipeline_cache_touch(PipelineCache *cache);
/* Saves what is still to be saved, as the end of the process does too. */
void pipeline_cache_close(PipelineCache *cache);
