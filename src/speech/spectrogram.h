/* Whisper's log-mel spectrogram, made on the GPU a window at a time. */
#pragma once

#include "pteron_transcribe.h"
#include "runtime/run.h"

enum { HOP = PTERON_SAMPLE_RATE / 100 }; /* samples from one frame to the next */

typedef struct Recording {
    const float *samples;
    int64_t count;
    int64_t length; /* with the silence that fills a short one up to a window */
} Recording;

enum {
    SPECTROGRAM_SAMPLES,
    SPECTROGRAM_BASIS,
    SPECTROGRAM_FILTERS,
    SPECTROGRAM_TENSORS,
    SPECTROGRAM_LIVE_FRAMES = SPECTROGRAM_TENSORS,
    SPECTROGRAM_PEAK,
    SPECTROGRAM_INPUTS
};

typedef struct Spectrogram {
    int64_t bins;
    int64_t frames; /* of a window */
    Method method;
    pteron_session *session;
    Run run;
    pteron_tensor inputs[SPECTROGRAM_INPUTS];
    double numbers[SPECTROGRAM_INPUTS];
    pteron_tensor outputs[2];
    Place features; /* [1, bins, frames] */
    /* Quiet parts are raised to a level below the loudest of all the windows so far. */
    float peak;
} Spectrogram;

/* It must not move afterwards. Close it whether or not this succeeds. */
bool spectrogram_open(Spectrogram *s, pteron_model *model, int64_t bins, int64_t frames,
                      Arena *arena, Error *error);
void spectrogram_close(Spectrogram *s);

void spectrogram_forget_peak(Spectrogram *s);
/* Makes the features of the window that starts at this frame. Resumable. */
bool spectrogram_compute(Spectrogram *s, const Recording *recording, int64_t first_frame,
                         Error *error);
