#include "progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

static const double SECONDS_BEFORE_PROGRESS = 0.25;
static const double SECONDS_BETWEEN_DRAWS = 0.1;

ProgressBar progress_begin(const char *label) {
    return (ProgressBar){
        .label = label,
        .next_draw = seconds_now() + SECONDS_BEFORE_PROGRESS,
        .enabled = isatty(STDERR_FILENO),
    };
}

void progress_update(ProgressBar *bar, uint64_t done, uint64_t total) {
    static const char full[] = "##############################";
    const int width = (int)sizeof full - 1;
    double now = seconds_now();
    if (!bar->enabled || now < bar->next_draw) return;

    double fraction = done < total ? (double)done / (double)total : 1;
    fprintf(stderr, "\r%s [%-*.*s] %3.0f%%", bar->label, width, (int)(fraction * width), full,
            fraction * 100);
    fflush(stderr);
    bar->next_draw = now + SECONDS_BETWEEN_DRAWS;
    bar->drawn = true;
}

void progress_end(ProgressBar *bar) {
    if (!bar->drawn) return;
    fputs("\r\033[K", stderr);
    fflush(stderr);
    bar->drawn = false;
}
