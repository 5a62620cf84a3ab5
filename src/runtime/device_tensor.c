/* Tensors that stay on the GPU between runs. Their elements have 32 bits, unless they need 64. */
#include "runtime/device_tensor.h"

#include <stdlib.h>

struct pteron_device_tensor {
    pteron_device *device;
    pteron_tensor info;
    Buffer buffer;
};

const pteron_tensor *pteron_device_tensor_describe(const pteron_device_tensor *tensor) {
    return tensor ? &tensor->info : NULL;
}

void pteron_device_tensor_release(pteron_device_tensor *tensor) {
    if (!tensor) return;
    gpu_buffer_release(tensor->device->gpu, tensor->buffer.handle);
    pteron_device_release(tensor->device);
    free(tensor);
}

static bool read_through(const pteron_device_tensor *tensor, GpuBuffer *readback, void *into,
                         Error *error) {
    Gpu *gpu = tensor->device->gpu;
    GpuCopy copy = {tensor->buffer.handle, readback, .size = tensor->buffer.size};
    TRY(gpu_submit(gpu, &(GpuCommands){.after = {&copy, 1}}, error));
    GpuRead read;
    gpu_read_start(gpu, readback, (size_t)copy.size, &read);
    gpu_wait(gpu, &read);
    const uint8_t *words = gpu_read_bytes(gpu, &read, error);
    bool is_read =
        words && deliver_elements(&tensor->info, into, words, tensor->buffer.is_wide, error);
    gpu_read_end(gpu, &read);
    return is_read;
}

static bool read_tensor(const pteron_device_tensor *tensor, void *into, size_t size, Error *error) {
    TRY(api_require(tensor && (into || !size), "an argument", error));
    if (size < tensor->info.size)
        return FAIL(error, ARGUMENT,
                    "the tensor needs %zu bytes, and the buffer has %zu; pass a larger one",
                    tensor->info.size, size);
    if (tensor->info.size == 0) return true;
    Gpu *gpu = tensor->device->gpu;
    GpuBuffer *readback = gpu_buffer_create(gpu, GPU_READBACK, tensor->buffer.size, error);
    bool is_read = readback && read_through(tensor, readback, into, error);
    gpu_buffer_release(gpu, readback);
    return is_read;
}

pteron_status pteron_device_tensor_read(const pteron_device_tensor *tensor, void *into, size_t size,
                                        pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    return api_end(read_tensor(tensor, into, size, error), error);
}

/* One that the host must see, such as a position, is read back. */
static bool lend_input(Run *run, const Graph *g, size_t index, Arena *scratch,
                       pteron_tensor *out_input, Place *out_place, Error *error) {
    const pteron_device_tensor *tensor = run->options.device_inputs[index];
    if (tensor->device != run->session->model->device)
        return FAIL(error, ARGUMENT,
                    "input %zu lies on another device than the model; load both on one, or read it "
                    "back first",
                    index);
    *out_input = tensor->info;
    if (takes_gpu_input(g, index, (DType)tensor->info.dtype, tensor->buffer.is_wide)) {
        *out_place = (Place){(Buffer *)&tensor->buffer};
        return true;
    }
    TRY(out_input->data = ARENA_NEW(scratch, uint64_t, tensor->info.size / sizeof(uint64_t) + 1));
    if (tensor->info.size == 0) return true;
    run->input_readbacks++;
    run->input_bytes_read_back += tensor->buffer.size;
    return read_tensor(tensor, out_input->data, tensor->info.size, error);
}

static bool place_inputs(Run *run, const Graph *g, Arena *scratch, Error *error) {
    size_t count = run->input_count;
    if (!run->options.device_inputs || count != g->inputs.count) return true;
    pteron_tensor *inputs = ARENA_NEW(scratch, pteron_tensor, count);
    Place *places = ARENA_NEW(scratch, Place, count);
    TRY(inputs && places);
    for (size_t i = 0; i < count; i++) {
        if (run->options.device_inputs[i])
            TRY(lend_input(run, g, i, scratch, &inputs[i], &places[i], error));
        else if (run->inputs)
            inputs[i] = run->inputs[i];
    }
    run->inputs = inputs;
    run->gpu_inputs = (GpuTensors){places, count};
    return true;
}

static bool place_outputs(Run *run, const Graph *g, Arena *scratch) {
    pteron_device_tensor **made = run->options.device_outputs;
    if (!made || run->output_count != g->outputs.count) return true;
    Place *places = ARENA_NEW(scratch, Place, run->output_count);
    TRY(places);
    for (size_t i = 0; i < run->output_count; i++) {
        if (g->outputs.items[i].info.kind != PTERON_VALUE_TENSOR) continue;
        TRY(made[i] = calloc(1, sizeof **made));
        made[i]->device = run->session->model->device;
        made[i]->device->references++;
        made[i]->buffer.is_wide = true;
        places[i].buffer = &made[i]->buffer;
    }
    run->gpu_outputs = (GpuTensors){places, run->output_count};
    return true;
}

bool run_with_device_tensors(Run *run, uint32_t method, Error *error) {
    const Graph *g = &run->session->methods[method].graph;
    pteron_device_tensor **made = run->options.device_outputs;
    for (size_t i = 0; made && i < run->output_count; i++)
        made[i] = NULL;
    Arena scratch = {0};
    bool has_run = place_inputs(run, g, &scratch, error) && place_outputs(run, g, &scratch) &&
                   run_begin(run, method, error) && run_to_end(run, error);
    arena_free(&scratch);
    for (size_t i = 0; made && i < run->output_count; i++) {
        if (has_run && made[i] && !discards(run->discard, i)) {
            made[i]->info = run->outputs[i];
            continue;
        }
        pteron_device_tensor_release(made[i]);
        made[i] = NULL;
    }
    return has_run;
}
