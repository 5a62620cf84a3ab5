/* Checks and converts what crosses between the caller and the GPU. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/random.h"
#include "base/shape_text.h"
#include "runtime/run.h"

static bool check_dtype(const pteron_tensor *given, const pteron_value_info *declared, size_t index,
                        Error *error) {
    if (!pteron_dtype_name(given->dtype))
        return FAIL(error, ARGUMENT, "input %zu has no valid dtype; use one of pteron_dtype",
                    index);
    DTypeKind kind = dtype_kind((DType)given->dtype);
    DTypeKind wanted = dtype_kind((DType)declared->dtype);
    bool is_whole_number = given->rank == 0 && kind == KIND_INTEGER && wanted == KIND_FLOAT;
    return kind == wanted || is_whole_number ||
           FAIL(error, ARGUMENT, "input %zu is %s, and the method takes %s; convert it", index,
                pteron_dtype_name(given->dtype), pteron_dtype_name(declared->dtype));
}

static bool check_shape(const pteron_tensor *given, const pteron_value_info *declared, size_t index,
                        Error *error) {
    if (given->rank != declared->rank)
        return FAIL(error, ARGUMENT,
                    "input %zu has rank %u, and the method takes rank %u; give it a shape like %s",
                    index, given->rank, declared->rank,
                    shape_text(declared->shape, (int)declared->rank).chars);
    for (uint32_t axis = 0; axis < given->rank; axis++) {
        int64_t size = given->shape[axis];
        int64_t bound = declared->shape[axis];
        if (size == bound || (declared->dynamic && bound > 1 && size >= 0 && size < bound))
            continue;
        return FAIL(error, ARGUMENT,
                    declared->dynamic ? "input %zu has shape %s, and the exported bound is %s; "
                                        "keep within it, or export with a larger one"
                                      : "input %zu has shape %s, and the method takes %s; pass "
                                        "that, or export with dynamic shapes",
                    index, shape_text(given->shape, (int)given->rank).chars,
                    shape_text(declared->shape, (int)declared->rank).chars);
    }
    return true;
}

static bool check_data(const pteron_tensor *given, size_t index, Error *error) {
    int64_t count = count_of(given);
    if (count >= MAX_ELEMENTS)
        return FAIL(error, ARGUMENT, "input %zu has too many elements; pass a smaller one", index);
    uint64_t needed = dtype_bytes((DType)given->dtype, count);
    return (given->size >= needed && (given->data || !needed)) ||
           FAIL(error, ARGUMENT,
                "input %zu has %zu bytes, and its shape needs %" PRIu64 "; set its data and size",
                index, given->data ? given->size : 0, needed);
}

static bool is_none(const pteron_tensor *given) {
    return given->rank ? given->rank <= MAX_RANK && count_of(given) == 0 : given->size == 0;
}

/* The exporter traces a string or a None as a constant, and only a signature holds the string. */
static bool check_fixed(const Run *run, size_t index, Error *error) {
    const pteron_tensor *given = &run->inputs[index];
    const Port *port = &run->method->graph.inputs.items[index];
    size_t length = (size_t)port->info.shape[0];
    if (!port->string)
        return is_none(given) || port->takes_anything ||
               FAIL(error, ARGUMENT,
                    "input %zu was fixed at export, and the program has no use for a value; pass "
                    "None, or export with a tensor in its place",
                    index);
    bool is_text = given->dtype == PTERON_UINT8 && given->rank == 1 &&
                   given->shape[0] == (int64_t)length && given->size >= length;
    return (is_text &&
            (!length || (given->data && memcmp(given->data, port->string, length) == 0))) ||
           FAIL(error, ARGUMENT,
                "input %zu was fixed at export as '%.200s'; pass that, or export with another",
                index, port->string);
}

bool takes_gpu_input(const Graph *g, size_t index, DType dtype, bool is_wide) {
    const pteron_value_info *declared = &g->inputs.items[index].info;
    return declared->kind == PTERON_VALUE_TENSOR &&
           dtype_computed((DType)declared->dtype) == dtype_computed(dtype) &&
           (!is_wide || graph_holds_wide(g, (DType)declared->dtype)) &&
           !symbols_have_leaf(&g->symbols, SYM_INPUT_ITEM, index) &&
           !symbols_have_leaf(&g->symbols, SYM_INPUT_MIN, index) &&
           !symbols_have_leaf(&g->symbols, SYM_INPUT_MAX, index);
}

bool check_inputs(const Run *run, Error *error) {
    const Graph *g = &run->method->graph;
    if (run->input_count != g->inputs.count)
        return FAIL(error, ARGUMENT, "the method takes %zu input%s, and got %zu; pass one for each",
                    g->inputs.count, g->inputs.count == 1 ? "" : "s", run->input_count);
    if (run->output_count != g->outputs.count)
        return FAIL(error, ARGUMENT,
                    "the method has %zu output%s, and got room for %zu; pass one for each",
                    g->outputs.count, g->outputs.count == 1 ? "" : "s", run->output_count);
    TRY(api_require((run->inputs || !run->input_count) && (run->outputs || !run->output_count),
                    "a list of tensors", error));
    for (size_t i = 0; i < run->input_count; i++) {
        const pteron_value_info *declared = &g->inputs.items[i].info;
        if (declared->kind == PTERON_VALUE_STRING || declared->kind == PTERON_VALUE_NONE) {
            TRY(check_fixed(run, i, error));
            continue;
        }
        TRY(check_dtype(&run->inputs[i], declared, i, error) &&
            check_shape(&run->inputs[i], declared, i, error));
        if (!gpu_tensor_place(run->gpu_inputs, i)) TRY(check_data(&run->inputs[i], i, error));
    }
    return true;
}

Number read_element(DType dtype, const void *elements, size_t index, bool as_real) {
    return as_real ? number_real(dtype_read_real(dtype, elements, index))
                   : number_integer(dtype_read_integer(dtype, elements, index));
}

/* An empty input has extremes that pass any check on indices. */
static Number extreme_of(const pteron_tensor *input, bool is_max) {
    int64_t extreme = is_max ? -1 : 0;
    for (int64_t i = 0, count = count_of(input); i < count; i++) {
        int64_t value = dtype_read_integer((DType)input->dtype, input->data, (size_t)i);
        extreme = is_max ? MAX(extreme, value) : MIN(extreme, value);
    }
    return number_integer(extreme);
}

static double bound_of(const Run *run, size_t index) {
    const pteron_tensor *input = &run->inputs[index];
    const Place *place = gpu_tensor_place(run->gpu_inputs, index);
    DType dtype = (DType)input->dtype;
    if (place) return place->buffer->is_wide ? INFINITY : 0x1p31;
    if (!dtype_is_float((DType)run->method->graph.inputs.items[index].info.dtype))
        return dtype_bound(dtype, input->data, (size_t)count_of(input));
    return dtype == DTYPE_F64 || !dtype_is_float(dtype) ? INFINITY : 1;
}

static bool can_be_wide(const Run *run, size_t output) {
    const Place *place = gpu_tensor_place(run->gpu_outputs, output);
    return place ? place->buffer->is_wide : !run->leaves_outputs;
}

Number read_leaf(void *context, SymOp op, int64_t index, int64_t where) {
    const Run *run = context;
    if (op == SYM_READ) return run->item;
    if (op == SYM_RANDOM_KEY)
        return number_integer(key_word(derive_key(run->key, (uint64_t)index), where));
    if (op == SYM_OUTPUT_CAN_BE_WIDE) return number_integer(can_be_wide(run, (size_t)index));
    if (op == SYM_INPUT_BOUND) return number_real(bound_of(run, (size_t)index));
    const pteron_tensor *input = &run->inputs[index];
    if (op == SYM_INPUT_SIZE) return number_integer(input->shape[where]);
    if (op != SYM_INPUT_ITEM) return extreme_of(input, op == SYM_INPUT_MAX);
    if (where < 0 || where >= count_of(input)) return number_integer(0); /* a check refuses it */
    bool is_real = dtype_is_float((DType)run->method->graph.inputs.items[index].info.dtype);
    return read_element((DType)input->dtype, input->data, (size_t)where, is_real);
}

bool upload_input(Run *run, const Transfer *upload, Error *error) {
    pteron_session *session = run->session;
    const pteron_tensor *input = &run->inputs[upload->node->index];
    const Storage *storage = upload->storage;
    size_t count = (size_t)storage->count;
    size_t size = (size_t)dtype_bytes(storage->dtype, storage->count);
    if (gpu_tensor_place(run->gpu_inputs, upload->node->index)) return true; /* it is copied */
    const void *words = input->data;
    if ((DType)input->dtype != storage->dtype) {
        TRY(host_buffer_reserve(&session->conversion, size, &session->workspace.allocations));
        words = session->conversion.data;
        size_t done = dtype_convert(storage->dtype, session->conversion.data, (DType)input->dtype,
                                    input->data, count);
        if (done < count) {
            int64_t value = dtype_read_integer((DType)input->dtype, input->data, done);
            bool is_saturated = value == INT64_MAX && (DType)input->dtype == DTYPE_U64;
            return FAIL(error, ARGUMENT,
                        "input %u holds %" PRId64
                        "%s, which does not fit the %s that the method takes; keep within that",
                        upload->node->index, value, is_saturated ? " or more" : "",
                        dtype_name(storage->dtype));
        }
    }
    gpu_buffer_write(session->workspace.gpu, storage->buffer->handle, 0, words, size);
    session->report.bytes_uploaded += size;
    return true;
}

/* Everything about an output but where its data goes. */
static pteron_tensor describe_output(const Run *run, size_t index) {
    const Port *port = &run->method->graph.outputs.items[index];
    pteron_tensor tensor = {.dtype = port->info.dtype, .rank = port->info.rank};
    for (uint32_t axis = 0; axis < tensor.rank; axis++)
        tensor.shape[axis] = port->node ? run->held->values[port->node->shape.dims[axis]].integer
                                        : port->info.shape[axis];
    tensor.size = (size_t)dtype_bytes((DType)tensor.dtype, count_of(&tensor));
    return tensor;
}

bool reads_back(const Run *run, uint32_t output) {
    return !discards(run->discard, output) && !gpu_tensor_place(run->gpu_outputs, output);
}

static bool make_gpu_output(const Run *run, size_t index, int64_t count, Error *error) {
    Workspace *workspace = &run->session->workspace;
    Buffer *buffer = run->gpu_outputs.places[index].buffer;
    buffer->is_wide = run->held->values[run->method->graph.outputs.items[index].is_wide].integer;
    buffer->size = (buffer->is_wide ? 8 : 4) * (uint64_t)MAX(count, 1);
    workspace->allocations++;
    buffer->handle = gpu_buffer_create(workspace->gpu, GPU_STORAGE, buffer->size, error);
    return buffer->handle || error_add_need(error, "an output", buffer->size);
}

bool check_outputs(const Run *run, Error *error) {
    for (size_t i = 0; i < run->output_count && !run->leaves_outputs; i++) {
        if (discards(run->discard, i)) continue;
        pteron_tensor output = describe_output(run, i);
        const Place *place = gpu_tensor_place(run->gpu_outputs, i);
        if (!place && !run->outputs[i].data) {
            TRY(host_buffer_reserve(&run->held->outputs[i], output.size,
                                    &run->session->workspace.allocations));
            continue;
        }
        if (place && !place->buffer->handle) TRY(make_gpu_output(run, i, count_of(&output), error));
        uint64_t needed = place ? 4 * (uint64_t)count_of(&output) : output.size;
        uint64_t room = place ? place->buffer->size - place->offset : run->outputs[i].size;
        if (room < needed)
            return FAIL(error, ARGUMENT,
                        "output %zu needs %" PRIu64 " bytes, and its buffer has %" PRIu64
                        "; pass a larger one",
                        i, needed, room);
    }
    return true;
}

static void deliver_from_host(const Run *run, const Port *port, const pteron_tensor *output) {
    if (port->info.kind == PTERON_VALUE_STRING) memcpy(output->data, port->string, output->size);
    if (port->info.kind != PTERON_VALUE_NUMBER) return;
    Number number = run->held->values[port->number];
    if (output->dtype == PTERON_FLOAT64)
        memcpy(output->data, &number.real, output->size);
    else
        dtype_convert((DType)output->dtype, output->data, DTYPE_I64, &number.integer, 1);
}

bool deliver_elements(const pteron_tensor *tensor, void *into, const void *words, bool is_wide,
                      Error *error) {
    DType dtype = (DType)tensor->dtype;
    DType held = dtype_widened(dtype_computed(dtype), is_wide);
    size_t count = (size_t)count_of(tensor);
    if (dtype == held) {
        gpu_copy_bytes(into, words, tensor->size);
        return true;
    }
    return dtype_convert(dtype, into, held, words, count) == count ||
           FAIL(error, UNSUPPORTED, "a result has a value that %s cannot hold; use a wider dtype",
                dtype_name(dtype));
}

bool deliver_outputs(Run *run, const uint8_t *results, Error *error) {
    for (size_t i = 0; i < run->output_count; i++) {
        if (discards(run->discard, i)) continue;
        void *data = run->outputs[i].data ? run->outputs[i].data : run->held->outputs[i].data;
        run->outputs[i] = describe_output(run, i);
        if (run->leaves_outputs || gpu_tensor_place(run->gpu_outputs, i)) continue;
        run->outputs[i].data = data;
        deliver_from_host(run, &run->method->graph.outputs.items[i], &run->outputs[i]);
    }
    for (size_t i = 0; results && i < run->plan->downloads.count; i++) {
        const Transfer *download = &run->plan->downloads.items[i];
        if (!reads_back(run, download->output)) continue;
        const pteron_tensor *output = &run->outputs[download->output];
        const Storage *storage = download->storage;
        if (deliver_elements(output, output->data, results + storage->offset,
                             dtype_is_wide(storage->dtype), error))
            continue;
        error_prepend(error, "output %u: ", download->output);
        return false;
    }
    return true;
}
