/* Cuts what the model said of one window into segments, at its timestamps. */
#pragma once

#include "base/arena.h"
#include "pteron_transcribe.h"

typedef struct SpokenWindow {
    const int32_t *tokens; /* without the prompt and the end token */
    size_t count;
    int32_t first_timestamp;
    int64_t first_frame;
    int64_t frames;
    double total_seconds; /* of the recording */
} SpokenWindow;

typedef LIST(pteron_segment) Segments;

/* The segments point into the tokens. Speech that the window's end cut short is left out, so
 * `*out_frames`, which they cover, can be fewer than the window's. It is never 0. */
bool cut_segments(SpokenWindow window, Arena *arena, Segments *out_segments, int64_t *out_frames);
