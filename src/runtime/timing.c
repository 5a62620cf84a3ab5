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
                                 .bytes = cost->bytes,
                                 .shapes = cost->shapes};
    for (uint32_t i = 0; i < origins.count; i++) {
        const Origin *origin = &run->method->graph.origins.items[origins.items[i]];
        names[i] = origin->name;
        ids[i] = origin_id(origin);
        if (cost->payer.count && origins.items[i] == origins_lead(cost->payer))
            time.main_operator = i;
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
    HostBuffer *spans = &run->session->spans;
    return host_buffer_reserve(spans, run->selection->count * sizeof(GpuSpan),
                               &run->session->workspace.allocations) &&
           time_all(run, (GpuSpan *)spans->data, error);
}

bool report_dispatch_times(const Run *run, Error *error) {
    TRY(gpu_confirm(run->session->workspace.gpu, error));
    const Selection *selection = run->selection;
    const GpuSpan *spans = (const GpuSpan *)run->session->spans.data;
    Arena scratch = {0};
    bool told = true;
    for (size_t i = 0; told && i < selection->count; i++) {
        GpuSpan span = {MAX(spans[i].start - spans[0].start, 0), spans[i].length};
        told = tell_caller(run, &run->plan->dispatches[selection->indices[i]], span, &scratch);
    }
    arena_free(&scratch);
    return told;
}
