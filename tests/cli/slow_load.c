/* Drives the progress bar as a long load does. No model loads slowly on every machine. */
#include <stdio.h>
#include <unistd.h>

#include "../../cli/progress.h"

int main(void) {
    ProgressBar bar = progress_begin("Loading");
    progress_update(&bar, 1, 4);
    sleep(1);
    progress_update(&bar, 2, 4);
    progress_end(&bar);
    fputs("done", stderr);
    return 0;
}
