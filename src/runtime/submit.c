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

static bool copy_gpu_outputs(const Run *run, Error *error) {
    for (size_t i = 0; i < run->plan->downloads.count; i++) {
        const Transfer *download = &run->plan->downloads.items[i];
        const Place *place = gpu_tensor_place(run->gpu_outputs, download->output);
        if (!place || discards(run->discard, download->output)) continue;
        const Storage *storage = download->storage;
        GpuCopy copy = {storage->buffer->handle, place->buffer->handle, storage->offset,
                        place->offset, 4 * (uint64_t)storage->count};
        TRY(gpu_submit(run->session->workspace.gpu, NULL, 0, &copy, 1, error));
        run->session->report.submits++;
    }
    return true;
}

bool submit_stage(Run *run, Error *error) {
    pteron_run_report *report = &run->session->report;
    Gpu *gpu = run->session->workspace.gpu;
    const GpuDispatch *commands = run->selection->commands;
    size_t left = run->selection->count;
    report->dispatches += left;
    if (run->options.on_dispatch_time) {
        TRY(time_dispatches(run, error));
        left = 0;
    }
    for (size_t chunk = FIRST_CHUNK; left >= 2 * chunk;
         chunk = MIN(chunk * CHUNK_GROWTH, (size_t)LARGEST_CHUNK)) {
        TRY(gpu_submit(gpu, commands, chunk, NULL, 0, error));
        report->submits++;
        commands += chunk;
        left -= chunk;
    }

    Copies copies = list_copies(run);
    if (left || copies.count) {
        TRY(gpu_submit(gpu, commands, left, copies.items, copies.count, error));
        report->submits++;
    }
    if (run->stage == run->method->graph.last_stage) TRY(copy_gpu_outputs(run, error));
    if (copies.count) {
        gpu_read_start(gpu, copies.items[0].to, (size_t)run->plan->result_bytes, &run->read);
        report->readbacks++;
    }
    return true;
}
