#pragma once

#include "base/text.h"
#include "debug/lineage.h"

typedef struct ProfiledOperator {
    pteron_traced_operator traced;
    bool is_working; /* it gives or changes a tensor */
    bool was_dispatched;
    double start_seconds; /* of the first dispatch that covers it */
    double seconds;       /* 0 if it is a view, or is fused into another */
} ProfiledOperator;

struct pteron_profile {
    Arena arena;
    pteron_profile_info info;
    pteron_lineage *lineage;            /* can be NULL */
    LIST(ProfiledOperator *) operators; /* in the order of the file */
};

typedef struct TimedRun {
    LIST(pteron_profiled_dispatch) dispatches;
    LIST(pteron_dispatch_shapes) shapes;
    pteron_work work;
    double stage_start;
    double end;
} TimedRun;

/* Makes a profile of the times of some runs. The first, which compiles, does not count. */
typedef struct Profiler {
    pteron_profile *out; /* the caller's to release, whatever happens */
    Table operators;     /* from a pteron_operator_id to its ProfiledOperator */
    LIST(TimedRun) runs;
    bool failed;
} Profiler;

enum { DEFAULT_TIMED_RUNS = 5 };

bool profiler_begin(Profiler *profiler, pteron_program *program, const pteron_subject *subject,
                    const char *device, Error *error);
bool profiler_add_run(Profiler *profiler);
/* A run's `on_dispatch_time`. */
void profiler_add_dispatch(void *profiler, const pteron_dispatch_time *time);
/* After two runs at least. */
bool profiler_end(Profiler *profiler);

void write_etdump(const pteron_profile *profile, Text *out);
