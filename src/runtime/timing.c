/* The run that times each dispatch by itself. */
#include "runtime/run.h"

static bool tell_caller(const Run *run, const Dispatch *dispatch, GpuSpan span, Arena *scratch) {
    Origins origins = dispatch->origins;
    const char **names = ARENA_NEW(scratch, const char *, origins.count);
    pteron_operator_id *ids = ARENA_NEW(scratch, pteron_operator_id, origins.count);
    TRY(names && ids);
    const Cost *cost = &dispatch->cost;
    pteron_dispatch_time time = {dispatch->kernel,
                                 names,
                                 origins.count,
                                 .seconds = span.length,
                                 .start_seconds = span.start,
                                 .operator_ids = ids,
                                 .flops = cost->flops,
                                 .bytes = cost->bytes};
    for (uint32_t i = 0; i < origins.count; i++) {
        const Origin *origin = &run->method->graph.origins.items[origins.items[i]];
        names[i] = origin->name;
        ids[i] = origin_id(origin);
        if (cost->payer.count && origins.items[i] == cost->payer.items[0]) time.main_operator = i;
    }
    run->options.on_dispatch_time(run->options.context, &time);
    return true;
}

/* In batches that are no more work than a submit should be. */
static bool time_all(const Run *run, GpuSpan *out_spans, Error *error) {
    const Selection *selection = run->selection;
    const pteron_device *device = run->session->model->device;
    for (size_t first = 0, end = 0; first < selection->count; first = end) {
        for (uint64_t work = 0; end < selection->count && work < device->profile.submit_work; end++)
            work += run->plan->dispatches[selection->indices[end]].work;
        TRY(device_goes_on(device, error) && gpu_time(device->gpu, selection->commands + first,
                                                      end - first, out_spans + first, error));
    }
    return true;
}

bool time_dispatches(Run *run, Error *error) {
    const Selection *selection = run->selection;
    Arena scratch = {0};
    GpuSpan *spans = ARENA_NEW(&scratch, GpuSpan, selection->count);
    bool timed = spans && time_all(run, spans, error);
    for (size_t i = 0; timed && i < selection->count; i++) {
        GpuSpan span = {MAX(spans[i].start - spans[0].start, 0), spans[i].length};
        timed = tell_caller(run, &run->plan->dispatches[selection->indices[i]], span, &scratch);
    }
    arena_free(&scratch);
    return timed;
}
