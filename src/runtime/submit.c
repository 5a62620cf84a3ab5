/* Hands the commands of a stage to the GPU, and starts the read of its results. */
#include "runtime/run.h"

/* The first submit is short, so that the GPU starts while the host encodes the rest. None is long
 * enough to look like a hang. */
enum { FIRST_CHUNK = 16, CHUNK_GROWTH = 3, LARGEST_CHUNK = 256, MAX_COPIES = 16 };

typedef struct Copies {
    GpuCopy items[MAX_COPIES];
    size_t count;
} Copies;

/* Results that lie next to each other travel in one copy. */
static void add_copy(Copies *copies, const Storage *storage, pteron_session *session) {
    const Workspace *workspace = &session->workspace;
    GpuCopy *last = copies->count ? &copies->items[copies->count - 1] : NULL;
    if (!last || (copies->count < MAX_COPIES &&
                  last->from_offset + last->size + GPU_BINDING_ALIGNMENT <= storage->offset)) {
        last = &copies->items[copies->count++];
        *last = (GpuCopy){workspace->results->handle, workspace->readback.handle, storage->offset,
                          storage->offset};
    }
    last->size = storage->offset + storage_bytes(storage) - last->from_offset;
    session->report.bytes_read_back += dtype_bytes(storage->dtype, storage->count);
}

static Copies list_copies(const Run *run) {
    Copies copies = {0};
    bool is_last = run->stage == run->method->graph.last_stage;
    if (is_last && run->leaves_outputs) return copies;
    if (run->selection->reports_status) add_copy(&copies, run->plan->status, run->session);
    for (size_t i = 0; i < run->plan->downloads.count; i++) {
        const Transfer *download = &run->plan->downloads.items[i];
        if (!is_last || reads_back(run, download->output))
            add_copy(&copies, download->storage, run->session);
    }
    return copies;
}

/* Submits the commands, and leaves them empty but for where the dispatches go on. */
static bool submit(const Run *run, GpuCommands *commands, Error *error) {
    if (commands->before.count + commands->count + commands->after.count == 0) return true;
    TRY(gpu_submit(run->session->workspace.gpu, commands, error));
    run->session->report.submits++;
    if (commands->count) commands->dispatches += commands->count;
    *commands = (GpuCommands){.dispatches = commands->dispatches};
    return true;
}

/* Between submits the GPU rests for as long as ten dispatches take, so these go with the first. */
static bool copy_gpu_inputs(const Run *run, GpuCopy *room, GpuCommands *commands, Error *error) {
    for (size_t i = 0; run->selection->count && i < run->plan->uploads.count; i++) {
        const Transfer *upload = &run->plan->uploads.items[i];
        const Place *place = gpu_tensor_place(run->gpu_inputs, upload->node->index);
        if (!place) continue;
        if (commands->before.count == MAX_COPIES) TRY(submit(run, commands, error));
        commands->before.items = room;
        room[commands->before.count++] =
            (GpuCopy){place->buffer->handle, upload->storage->buffer->handle, place->offset, 0,
                      4 * (uint64_t)upload->storage->count};
    }
    return true;
}

static bool copy_gpu_outputs(const Run *run, Error *error) {
    for (size_t i = 0; i < run->plan->downloads.count; i++) {
        const Transfer *download = &run->plan->downloads.items[i];
        const Place *place = gpu_tensor_place(run->gpu_outputs, download->output);
        if (!place || discards(run->discard, download->output)) continue;
        const Storage *storage = download->storage;
        GpuCopy copy = {storage->buffer->handle, place->buffer->handle, storage->offset,
                        place->offset, 4 * (uint64_t)storage->count};
        TRY(submit(run, &(GpuCommands){.after = {&copy, 1}}, error));
    }
    return true;
}

static bool encode_and_submit(Run *run, GpuCopies results, Error *error) {
    GpuCommands commands = {.dispatches = run->selection->commands};
    GpuCopy inputs[MAX_COPIES];
    size_t left = run->selection->count;
    TRY(copy_gpu_inputs(run, inputs, &commands, error));
    if (run->options.on_dispatch_time) {
        TRY(submit(run, &commands, error) && time_dispatches(run, error));
        left = 0;
    }
    for (size_t chunk = run->follows_other_work ? LARGEST_CHUNK : FIRST_CHUNK; left >= 2 * chunk;
         chunk = MIN(chunk * CHUNK_GROWTH, (size_t)LARGEST_CHUNK)) {
        commands.count = chunk;
        TRY(submit(run, &commands, error));
        left -= chunk;
    }
    commands.count = left;
    commands.after = results;
    return submit(run, &commands, error);
}

/* Whether its commands are those of any run with the same selection, and fit one submit. */
static bool is_routine(const Run *run) {
    return !run->gpu_inputs.count && !run->gpu_outputs.count && !run->leaves_outputs &&
           !run->options.on_dispatch_time && run->selection->count < (size_t)2 * LARGEST_CHUNK;
}

static bool submit_recording(const Run *run, Error *error) {
    Gpu *gpu = run->session->workspace.gpu;
    bool submitted = gpu_submit_recording(gpu, run->selection->recording, error);
    gpu_recording_release(gpu, run->selection->recording);
    run->selection->recording = NULL;
    run->session->report.submits++;
    return submitted;
}

bool submit_stage(Run *run, Error *error) {
    Gpu *gpu = run->session->workspace.gpu;
    Selection *selection = run->selection;
    Copies copies = list_copies(run);
    GpuCopies results = {copies.items, copies.count};
    run->session->report.dispatches += selection->count;
    TRY(is_routine(run) && selection->recording ? submit_recording(run, error)
                                                : encode_and_submit(run, results, error));
    if (run->stage == run->method->graph.last_stage) TRY(copy_gpu_outputs(run, error));
    if (copies.count == 0) return true;

    /* Encoding takes about as long as a small model does, so what has come twice is encoded again
     * now, while the host would only wait. */
    if (is_routine(run) && selection->has_run)
        selection->recording = gpu_record(
            gpu, &(GpuCommands){.dispatches = selection->commands, selection->count, results});
    selection->has_run = true;
    gpu_read_start(gpu, copies.items[0].to, (size_t)run->plan->result_bytes, &run->read);
    run->session->report.readbacks++;
    return true;
}
