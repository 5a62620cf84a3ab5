/* How far work has come. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A bar on stderr. It appears only on a terminal, and only once the work has proved slow. */
typedef struct ProgressBar {
    const char *label;
    double next_draw;
    bool enabled;
    bool drawn;
} ProgressBar;

ProgressBar progress_begin(const char *label);
void progress_update(ProgressBar *bar, uint64_t done, uint64_t total);
void progress_end(ProgressBar *bar);
