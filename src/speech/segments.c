#include "speech/segments.h"

#include <math.h>

#include "speech/spectrogram.h"

enum { FRAMES_PER_TIMESTAMP = 2 };

static bool is_timestamp(const SpokenWindow *w, size_t at) {
    return w->tokens[at] >= w->first_timestamp;
}

static int64_t frame_of(const SpokenWindow *w, size_t at) {
    return (int64_t)(w->tokens[at] - w->first_timestamp) * FRAMES_PER_TIMESTAMP;
}

static double seconds_at(const SpokenWindow *w, int64_t frame) {
    return fmin((double)((w->first_frame + frame) * HOP) / PTERON_SAMPLE_RATE, w->total_seconds);
}

/* Either timestamp can be missing, and the window's own edge then serves. */
static bool add_segment(const SpokenWindow *w, size_t from, size_t to, Arena *arena,
                        Segments *segments) {
    int64_t start = from < to && is_timestamp(w, from) ? frame_of(w, from++) : 0;
    int64_t end = from < to && is_timestamp(w, to - 1) ? frame_of(w, --to) : w->frames;
    pteron_segment segment = {seconds_at(w, start), seconds_at(w, end), w->tokens + from,
                              to - from};
    return from == to || LIST_PUSH(arena, segments, segment);
}

bool cut_segments(SpokenWindow window, Arena *arena, Segments *out_segments, int64_t *out_frames) {
    const SpokenWindow *w = &window;
    out_segments->count = 0;
    size_t opening = 0;
    for (size_t at = 1; at < w->count; at++) {
        if (!is_timestamp(w, at - 1) || !is_timestamp(w, at)) continue;
        TRY(add_segment(w, opening, at, arena, out_segments));
        opening = at;
    }
    bool is_unfinished = opening > 0 && (opening + 1 == w->count || !is_timestamp(w, w->count - 1));
    *out_frames = is_unfinished ? MAX(frame_of(w, opening - 1), 1) : w->frames;
    return is_unfinished || add_segment(w, opening, w->count, arena, out_segments);
}
