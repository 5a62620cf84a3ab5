/* What a stage submits: the copies around its dispatches, and the read of its results. */
#include "runtime/run.h"

typedef struct Copies {
    GpuCopy items[MAX_COPIES + 1];
    size_t count;
} Copies;

/* From the last result to the first, so that the receipt comes back after them all. Results that
 * lie next to each other travel in one copy. */
static void add_copy(Copies *copies, const Workspace *workspace, uint64_t offset, uint64_t size) {
    GpuCopy *last = copies->count ? &copies->items[copies->count - 1] : NULL;
    if (last &&
        (copies->count == MAX_COPIES || offset + size + GPU_BINDING_ALIGNMENT > last->from_offset))
        *last = copy_to_readback(workspace, offset, last->from_offset + last->size - offset);
    else
        copies->items[copies->count++] = copy_to_readback(workspace, offset, size);
}

static Copies list_copies(const Run *run) {
    Copies copies = {0};
    pteron_session *session = run->session;
    bool is_last = run->stage == run->method->graph.last_stage;
    if (is_last && run->leaves_outputs) return copies;
    for (size_t i = run->plan->downloads.count; i-- > 0;) {
        const Transfer *download = &run->plan->downloads.items[i];
        const Storage *storage = download->storage;
        if (is_last && !reads_back(run, download->output)) continue;
        add_copy(&copies, &session->workspace, storage->offset, storage_bytes(storage));
        session->report.bytes_read_back += dtype_bytes(storage->dtype, storage->count);
    }
    /* The turns of a loop do not wait for their status, which keeps until the next read. */
    bool has_loops = run->method->graph.loops.count;
    bool reads_status = has_loops ? is_last : run->selection->reports_status;
    if (reads_status) session->report.bytes_read_back += sizeof(uint32_t);
    if (copies.count || reads_status) add_copy(&copies, &session->workspace, 0, sizeof(Receipt));
    if (run->upstream)
        copies.items[copies.count++] =
            (GpuCopy){run->upstream->results->handle, session->workspace.readback.handle, 0,
                      sizeof(Receipt), sizeof(Receipt)};
    return copies;
}

static bool copy_gpu_inputs(const Run *run, Stream *stream, Error *error) {
    for (size_t i = 0; run->selection->count && i < run->plan->uploads.count; i++) {
        const Transfer *upload = &run->plan->uploads.items[i];
        const Place *place = gpu_tensor_place(run->gpu_inputs, upload->node->index);
        if (!place) continue;
        GpuCopy copy = {place->buffer->handle, upload->storage->buffer->handle, place->offset, 0,
                        dtype_bytes(upload->storage->dtype, upload->storage->count)};
        TRY(stream_copy(stream, copy, error));
    }
    return true;
}

static bool copy_gpu_outputs(const Run *run, Stream *stream, Error *error) {
    for (size_t i = 0; i < run->plan->downloads.count; i++) {
        const Transfer *download = &run->plan->downloads.items[i];
        const Place *place = gpu_tensor_place(run->gpu_outputs, download->output);
        if (!place || discards(run->discard, download->output)) continue;
        const Storage *storage = download->storage;
        GpuCopy copy = {storage->buffer->handle, place->buffer->handle, storage->offset,
                        place->offset, dtype_bytes(storage->dtype, storage->count)};
        TRY(stream_copy(stream, copy, error));
    }
    return true;
}

static bool encode_and_submit(Run *run, GpuCopies results, Error *error) {
    Stream stream = run_stream(run);
    TRY(copy_gpu_inputs(run, &stream, error));
    TRY(run->options.on_dispatch_time ? stream_flush(&stream, error) && time_dispatches(run, error)
                                      : stream_dispatch(&stream, run->plan, run->selection, error));
    if (run->stage == run->method->graph.last_stage) TRY(copy_gpu_outputs(run, &stream, error));
    return results.count ? stream_finish(&stream, results, error) : stream_flush(&stream, error);
}

/* Whether its commands are those of any run with the same selection, and fit one submit. */
static bool is_routine(const Run *run) {
    return !run->gpu_inputs.count && !run->gpu_outputs.count && !run->leaves_outputs &&
           !run->upstream && !run->options.on_dispatch_time &&
           fits_one_submit(run->selection, run->session->model->device);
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
    Workspace *workspace = &run->session->workspace;
    Selection *selection = run->selection;
    Copies copies = list_copies(run);
    GpuCopies results = {copies.items, copies.count};
    run->session->report.dispatches += selection->count;
    if (selection->count || run->leaves_outputs || copies.count)
        receipt_open(workspace, &run->method->graph);
    TRY(is_routine(run) && selection->recording ? submit_recording(run, error)
                                                : encode_and_submit(run, results, error));
    if (copies.count == 0) return true;

    /* Encoding takes about as long as a small model does, so what has come twice is encoded again
     * now, while the host would only wait. */
    if (is_routine(run) && selection->has_run)
        selection->recording = gpu_record(
            workspace->gpu,
            &(GpuCommands){.dispatches = selection->commands, selection->count, results});
    selection->has_run = true;
    run->tally = receipt_close(workspace);
    if (run->upstream) run->upstream_tally = receipt_close(run->upstream);
    gpu_read_start(workspace->gpu, workspace->readback.handle, (size_t)run->plan->result_bytes,
                   &run->read);
    run->session->report.readbacks++;
    return true;
}
