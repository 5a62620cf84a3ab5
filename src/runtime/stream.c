#include "runtime/stream.h"

/* The first submit is short, so that the GPU starts while the host encodes the rest. */
enum { FIRST_CHUNK = 16, CHUNK_GROWTH = 3, LARGEST_CHUNK = 256 };
/* A caller who can interrupt is asked after this many full submits, which the host waits for. */
enum { SUBMITS_PER_WAIT = 4 };

bool fits_one_submit(const Selection *selection, const pteron_device *device) {
    return selection->count < (size_t)2 * LARGEST_CHUNK &&
           selection->work <= device->profile.submit_work;
}

static GpuCommands take_commands(Stream *stream) {
    GpuCommands commands = stream->commands;
    stream->commands = (GpuCommands){0};
    stream->report->submits++;
    return commands;
}

static bool submit(Stream *stream, GpuCopies after, Error *error) {
    GpuCommands commands = take_commands(stream);
    commands.after = after;
    return gpu_submit(stream->workspace->gpu, &commands, error);
}

bool stream_finish(Stream *stream, GpuCopies results, Error *error) {
    receipt_open(stream->workspace, stream->graph);
    return submit(stream, results, error);
}

/* In a browser the work goes on, and whatever waits next collects the receipt. */
bool stream_settle(Stream *stream, Error *error) {
    Workspace *workspace = stream->workspace;
    receipt_open(workspace, stream->graph);
    TRY(receipt_send(workspace, take_commands(stream), error));
    stream->report->readbacks++;
    if (receipts_collect(workspace, error)) return true;
    TRY(error_is_not_yet(error));
    error_clear(error);
    return true;
}

bool stream_flush(Stream *stream, Error *error) {
    if (stream->commands.before.count + stream->commands.count == 0) return true;
    Workspace *workspace = stream->workspace;
    const pteron_device *device = stream->device;
    receipt_open(workspace, stream->graph);
    bool is_long = device->is_interrupted &&
                   workspace->tally.work >= SUBMITS_PER_WAIT * device->profile.submit_work;
    if (is_long || workspace->tally.submits == RECEIPT_MARKS)
        return stream_settle(stream, error) && device_goes_on(device, error);
    GpuCopy mark;
    return submit(stream, (GpuCopies){&mark, receipt_mark(workspace, &mark)}, error);
}

/* Between submits the GPU rests for as long as ten dispatches take, so copies wait for those. */
bool stream_copy(Stream *stream, GpuCopy copy, Error *error) {
    GpuCopies *before = &stream->commands.before;
    if (stream->commands.count || before->count == MAX_COPIES) TRY(stream_flush(stream, error));
    before->items = stream->copies;
    stream->copies[before->count++] = copy;
    return true;
}

static void add_dispatches(Stream *stream, const GpuDispatch *first, size_t count, uint64_t work) {
    receipt_open(stream->workspace, stream->graph);
    stream->workspace->tally.work += work;
    stream->commands.dispatches = first;
    stream->commands.count = count;
}

static void choose_groups(Stream *stream, const Plan *plan, const Dispatch *dispatch, Grid grid) {
    gpu_buffer_write(stream->workspace->gpu, plan->parameters, UINT64_C(4) * dispatch->grid_word,
                     &grid, sizeof grid);
}

/* Workgroups do not depend on each other, so a dispatch can run a part of its grid at a time. */
static bool submit_in_parts(Stream *stream, const Plan *plan, const Dispatch *dispatch,
                            GpuDispatch command, Error *error) {
    Grid whole = dispatch->grid;
    uint64_t work_per_group = dispatch->work / whole.end_group + 1;
    uint32_t step = (uint32_t)MAX(stream->device->profile.submit_work / work_per_group, 1);
    bool submitted = true;
    for (Grid part = {0}; submitted && part.end_group < whole.end_group;) {
        part = grid_of(part.end_group, MIN(step, whole.end_group - part.end_group));
        grid_fill(part, command.grid);
        choose_groups(stream, plan, dispatch, part);
        add_dispatches(stream, &command, 1, work_per_group * (part.end_group - part.first_group));
        submitted = stream_flush(stream, error);
    }
    stream->commands = (GpuCommands){0}; /* which may point at `command` */
    choose_groups(stream, plan, dispatch, whole);
    return submitted;
}

bool stream_dispatch(Stream *stream, const Plan *plan, const Selection *selection, Error *error) {
    size_t chunk = stream->follows_other_work ? LARGEST_CHUNK : FIRST_CHUNK;
    for (size_t first = 0, end = 0; first < selection->count; first = end) {
        if (first) TRY(stream_flush(stream, error));
        size_t most = selection->count - first >= 2 * chunk ? first + chunk : selection->count;
        chunk = MIN(chunk * CHUNK_GROWTH, (size_t)LARGEST_CHUNK);
        uint64_t work = 0;
        for (; end < most; end++) {
            uint64_t more = plan->dispatches[selection->indices[end]].work;
            if (work + more > stream->device->profile.submit_work) break;
            work += more;
        }
        if (end > first)
            add_dispatches(stream, &selection->commands[first], end - first, work);
        else
            TRY(submit_in_parts(stream, plan, &plan->dispatches[selection->indices[end++]],
                                selection->commands[first], error));
    }
    return true;
}
