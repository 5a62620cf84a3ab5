/* Buffers, and the work that moves through the queue. */
#include "base/clock.h"
#include "base/numbers.h"
#include "gpu/webgpu_device.h"

#define LONGEST_SPIN_SECONDS 25e-3
#define LONGEST_NAP_SECONDS 2e-3

enum { MAX_TIMED_DISPATCHES = 1024 };

/* wgpu packs buffers end to end, so an odd size would misalign the next. On an H200, each dispatch
 * that binds such a buffer takes 0.2 us more. */
static uint64_t padded_size(const Gpu *gpu, uint64_t size) {
    uint64_t padded = round_up(size, GPU_BINDING_ALIGNMENT);
    return padded <= gpu->info.max_buffer_bytes ? padded : size;
}

static GpuBuffer *create_buffer(Gpu *gpu, WGPUBufferUsage usage, uint64_t size, Error *error) {
    WGPUBuffer buffer = gpu->api.DeviceCreateBuffer(
        gpu->device, &(WGPUBufferDescriptor){.usage = usage, .size = padded_size(gpu, size)});
    if (gpu_check(gpu, error)) return (GpuBuffer *)buffer;
    gpu_buffer_release(gpu, (GpuBuffer *)buffer);
    return NULL;
}

GpuBuffer *gpu_buffer_create(Gpu *gpu, GpuUsage usage, uint64_t size, Error *error) {
    WGPUBufferUsage flags = WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc;
    if (usage == GPU_PARAMETERS) flags = WGPUBufferUsage_Uniform;
    if (usage == GPU_READBACK) flags = WGPUBufferUsage_MapRead;
    return create_buffer(gpu, flags | WGPUBufferUsage_CopyDst, size, error);
}

void gpu_buffer_release(Gpu *gpu, GpuBuffer *buffer) {
    if (buffer) gpu->api.BufferRelease((WGPUBuffer)buffer);
}

/* wgpu reports a failure before the call that causes it returns. */
bool gpu_confirm(Gpu *gpu, Error *error) {
    (void)gpu, (void)error;
    return true;
}

bool gpu_buffer_is_valid(Gpu *gpu, GpuBuffer *buffer) {
    (void)gpu, (void)buffer;
    return true;
}

void gpu_buffer_write(Gpu *gpu, GpuBuffer *buffer, uint64_t offset, const void *bytes,
                      size_t size) {
    if (size) gpu->api.QueueWriteBuffer(gpu->queue, (WGPUBuffer)buffer, offset, bytes, size);
}

static GpuRecording *finish(const WebGpu *api, WGPUCommandEncoder encoder) {
    WGPUCommandBuffer commands = api->CommandEncoderFinish(encoder, NULL);
    api->CommandEncoderRelease(encoder);
    return (GpuRecording *)commands;
}

/* wgpu-native aborts the process if it submits to a lost device or looks at a buffer of one, and
 * tells of a loss only when it is asked to make something. */
static bool is_alive(Gpu *gpu, Error *error) {
    if (gpu->api.is_stock)
        gpu->api.CommandEncoderRelease(gpu->api.DeviceCreateCommandEncoder(gpu->device, NULL));
    return gpu_check(gpu, error);
}

/* wgpu-native aborts the process if a submit fails, so none is tried after an error. */
bool gpu_submit_recording(Gpu *gpu, GpuRecording *recording, Error *error) {
    TRY(is_alive(gpu, error));
    WGPUCommandBuffer commands = (WGPUCommandBuffer)recording;
    WGPUSubmissionIndex submission = gpu->api.QueueSubmitForIndex(gpu->queue, 1, &commands);
    TRY(gpu_check(gpu, error));
    gpu->last_submission = submission;
    return true;
}

void gpu_recording_release(Gpu *gpu, GpuRecording *recording) {
    if (recording) gpu->api.CommandBufferRelease((WGPUCommandBuffer)recording);
}

static bool finish_and_submit(Gpu *gpu, WGPUCommandEncoder encoder, Error *error) {
    GpuRecording *recording = finish(&gpu->api, encoder);
    bool submitted = gpu_submit_recording(gpu, recording, error);
    gpu_recording_release(gpu, recording);
    return submitted;
}

bool gpu_buffer_clear(Gpu *gpu, GpuBuffer *buffer, Error *error) {
    WGPUCommandEncoder encoder = gpu->api.DeviceCreateCommandEncoder(gpu->device, NULL);
    gpu->api.CommandEncoderClearBuffer(encoder, (WGPUBuffer)buffer, 0, WGPU_WHOLE_SIZE);
    return finish_and_submit(gpu, encoder, error);
}

static void encode_pass(const WebGpu *api, WGPUCommandEncoder encoder,
                        const GpuDispatch *dispatches, size_t count,
                        const WGPUPassTimestampWrites *timestamps) {
    WGPUComputePassEncoder pass = api->CommandEncoderBeginComputePass(
        encoder, &(WGPUComputePassDescriptor){.timestampWrites = timestamps});
    for (size_t i = 0; i < count; i++) {
        const GpuDispatch *dispatch = &dispatches[i];
        if (i == 0 || dispatch->pipeline != dispatch[-1].pipeline)
            api->ComputePassEncoderSetPipeline(pass, dispatch->pipeline->handle);
        api->ComputePassEncoderSetBindGroup(pass, 0, (WGPUBindGroup)dispatch->bindings, 0, NULL);
        api->ComputePassEncoderDispatchWorkgroups(pass, dispatch->grid[0], dispatch->grid[1], 1);
    }
    api->ComputePassEncoderEnd(pass);
    api->ComputePassEncoderRelease(pass);
}

static void encode_copies(const WebGpu *api, WGPUCommandEncoder encoder, GpuCopies copies) {
    for (const GpuCopy *copy = copies.items; copies.count--; copy++)
        api->CommandEncoderCopyBufferToBuffer(encoder, (WGPUBuffer)copy->from, copy->from_offset,
                                              (WGPUBuffer)copy->to, copy->to_offset, copy->size);
}

static WGPUCommandEncoder encode(Gpu *gpu, const GpuCommands *commands) {
    WGPUCommandEncoder encoder = gpu->api.DeviceCreateCommandEncoder(gpu->device, NULL);
    encode_copies(&gpu->api, encoder, commands->before);
    if (commands->count)
        encode_pass(&gpu->api, encoder, commands->dispatches, commands->count, NULL);
    encode_copies(&gpu->api, encoder, commands->after);
    return encoder;
}

bool gpu_submit(Gpu *gpu, const GpuCommands *commands, Error *error) {
    return finish_and_submit(gpu, encode(gpu, commands), error);
}

GpuRecording *gpu_record(Gpu *gpu, const GpuCommands *commands) {
    GpuRecording *recording = finish(&gpu->api, encode(gpu, commands));
    if (gpu_check(gpu, &(Error){0})) return recording;
    gpu_recording_release(gpu, recording);
    return NULL;
}

/* The loss of the device ends a wait, and by the time that this is called the read can be gone. */
static void on_mapped(WGPUMapAsyncStatus status, WGPUStringView message, void *context,
                      void *device_failures) {
    (void)message;
    GpuRead *read = context;
    Failures *failures = device_failures;
    pthread_mutex_lock(&failures->lock);
    if (!failures->is_lost) {
        read->has_failed = status != WGPUMapAsyncStatus_Success;
        read->is_pending = false;
    }
    pthread_mutex_unlock(&failures->lock);
}

void gpu_read_start(Gpu *gpu, GpuBuffer *buffer, size_t size, GpuRead *read) {
    *read = (GpuRead){buffer, size, gpu->last_submission, .is_pending = true};
    WGPUBufferMapCallbackInfo callback = {.mode = WGPUCallbackMode_AllowSpontaneous,
                                          .callback = on_mapped,
                                          .userdata1 = read,
                                          .userdata2 = &gpu->failures};
    gpu->api.BufferMapAsync((WGPUBuffer)buffer, WGPUMapMode_Read, 0, size, callback);
}

/* To be woken can take half a millisecond, so a short wait is spent awake. A software
 * adapter needs the processor for itself. */
static void spin(Gpu *gpu, const GpuRead *read, double end) {
    if (gpu->info.adapter.kind == PTERON_ADAPTER_SOFTWARE) return;
    while (read->is_pending && !gpu->failures.is_lost && seconds_now() < end)
        gpu->api.DevicePoll(gpu->device, false, NULL);
}

/* On Metal, wgpu's own wait never ends if the system kills a command buffer. Each nap is a small
 * part of the time so far. */
static void poll_and_nap(Gpu *gpu, const GpuRead *read, double start) {
    gpu->api.DevicePoll(gpu->device, false, NULL);
    double seconds = MIN((seconds_now() - start) / 128, LONGEST_NAP_SECONDS);
    if (read->is_pending) nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * seconds)}, NULL);
}

bool gpu_wait(Gpu *gpu, GpuRead *read) {
    double start = seconds_now();
    spin(gpu, read, start + LONGEST_SPIN_SECONDS);
    while (read->is_pending && !gpu->failures.is_lost) {
        if (strcmp(gpu->info.adapter.backend, "Metal") == 0)
            poll_and_nap(gpu, read, start);
        else
            gpu->api.DevicePoll(gpu->device, true, &read->submission);
    }
    return true;
}

const uint8_t *gpu_read_bytes(Gpu *gpu, GpuRead *read, Error *error) {
    if (!is_alive(gpu, error)) return NULL;
    if (read->is_pending || read->has_failed) {
        error_set(error, PTERON_ERROR_DEVICE,
                  "the GPU did not return its results; open the device again");
        return NULL;
    }
    const uint8_t *bytes =
        gpu->api.BufferGetConstMappedRange((WGPUBuffer)read->buffer, 0, read->size);
    if (!bytes) gpu_check(gpu, error);
    return bytes;
}

void gpu_read_end(Gpu *gpu, GpuRead *read) {
    if (read->buffer && !read->has_failed && !gpu->failures.is_lost)
        gpu->api.BufferUnmap((WGPUBuffer)read->buffer);
    *read = (GpuRead){0};
}

/* wgpu writes the last timestamp of a refused pass with the next pass, wherever that is. */
static bool keep_until_closing(Gpu *gpu, WGPUQuerySet queries) {
    pthread_mutex_lock(&gpu->lock);
    bool kept = LIST_PUSH(&gpu->arena, &gpu->refused_queries, queries);
    pthread_mutex_unlock(&gpu->lock);
    return kept;
}

static bool time_into(Gpu *gpu, const GpuDispatch *dispatches, uint32_t count, GpuCopy ticks,
                      GpuSpan *out_spans, Error *error) {
    const WebGpu *api = &gpu->api;
    WGPUQuerySet queries = api->DeviceCreateQuerySet(
        gpu->device,
        &(WGPUQuerySetDescriptor){.type = WGPUQueryType_Timestamp, .count = 2 * count});
    WGPUCommandEncoder encoder = api->DeviceCreateCommandEncoder(gpu->device, NULL);
    for (uint32_t i = 0; i < count; i++)
        encode_pass(api, encoder, &dispatches[i], 1,
                    &(WGPUPassTimestampWrites){NULL, queries, 2 * i, 2 * i + 1});
    api->CommandEncoderResolveQuerySet(encoder, queries, 0, 2 * count, (WGPUBuffer)ticks.from, 0);
    encode_copies(api, encoder, (GpuCopies){&ticks, 1});
    bool submitted = finish_and_submit(gpu, encoder, error);

    GpuRead read = {0};
    if (submitted) gpu_read_start(gpu, ticks.to, (size_t)ticks.size, &read);
    gpu_wait(gpu, &read);
    const uint64_t *stamps = submitted ? (const void *)gpu_read_bytes(gpu, &read, error) : NULL;
    double tick = 1e-9 * api->QueueGetTimestampPeriod(gpu->queue);
    for (size_t i = 0; stamps && i < count; i++)
        out_spans[i] =
            (GpuSpan){tick * (double)stamps[2 * i],
                      tick * (double)(MAX(stamps[2 * i + 1], stamps[2 * i]) - stamps[2 * i])};
    gpu_read_end(gpu, &read);
    if (submitted || !keep_until_closing(gpu, queries)) api->QuerySetRelease(queries);
    return stamps;
}

bool gpu_time(Gpu *gpu, const GpuDispatch *dispatches, size_t count, GpuSpan *out_spans,
              Error *error) {
    if (!gpu->info.adapter.timestamps)
        return FAIL(error, DEVICE,
                    "this device has no timestamps; use an adapter that has, at its own limits");
    GpuCopy ticks = {.size = 2 * sizeof(uint64_t) * MAX_TIMED_DISPATCHES};
    ticks.from = create_buffer(gpu, WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc,
                               ticks.size, error);
    ticks.to = gpu_buffer_create(gpu, GPU_READBACK, ticks.size, error);
    bool timed = ticks.from && ticks.to;
    for (size_t done = 0; timed && done < count; done += MAX_TIMED_DISPATCHES) {
        uint32_t batch = (uint32_t)MIN(count - done, (size_t)MAX_TIMED_DISPATCHES);
        timed = time_into(gpu, dispatches + done, batch, ticks, out_spans + done, error);
    }
    gpu_buffer_release(gpu, ticks.from);
    gpu_buffer_release(gpu, ticks.to);
    return timed;
}
