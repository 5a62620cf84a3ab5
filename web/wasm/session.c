/* The exports that run methods. The public API has no GPU buffers, so this makes its own Run. */
#include <assert.h>
#include <string.h>

#include "reply.h"
#include "runtime/run.h"

static_assert(sizeof(pteron_tensor) == 80 && offsetof(pteron_tensor, data) == 72 &&
                  sizeof(Buffer) == 16 && offsetof(Buffer, is_wide) == 4 &&
                  offsetof(Buffer, size) == 8,
              "src/arguments.ts writes these structs");

EXPORT(createSession) const char *create_session(pteron_model *model) {
    Reply *reply = reply_begin();
    pteron_session *session = reply->progress;
    if (!session) pteron_session_create(model, &session, &reply->error);
    reply->progress = session;
    bool is_made = session && gpu_confirm(model->device->gpu, &reply->error);
    if (!is_made && !error_is_not_yet(&reply->error)) {
        if (session) error_add_need(&reply->error, "the state", session->report.state_bytes);
        pteron_session_release(session);
    }
    reply_put_pointer(reply, "session", is_made ? session : NULL);
    return reply_end(reply, is_made);
}

EXPORT(resetSession) const char *reset_session(pteron_session *session) {
    Reply *reply = reply_begin();
    return reply_end(reply, pteron_session_reset(session, &reply->error) == PTERON_OK);
}

EXPORT(seedSession) const char *seed_session(pteron_session *session, double seed) {
    pteron_session_seed(session, (uint64_t)seed);
    return reply_end(reply_begin(), true);
}

EXPORT(releaseSession) const char *release_session(pteron_session *session) {
    pteron_session_release(session);
    return reply_end(reply_begin(), true);
}

/* A buffer with no handle stands for a tensor on the host. If it has a size, the run makes one. */
static bool place_buffers(Buffer *buffers, size_t count, Arena *arena, GpuTensors *out_tensors) {
    Place *places = ARENA_NEW(arena, Place, count);
    TRY(places);
    for (size_t i = 0; i < count; i++)
        places[i].buffer = buffers[i].handle || buffers[i].size ? &buffers[i] : NULL;
    *out_tensors = (GpuTensors){places, count};
    return true;
}

static bool check_gpu_inputs(const Graph *g, const Run *run, Error *error) {
    for (size_t i = 0; i < g->inputs.count; i++) {
        if (!gpu_tensor_place(run->gpu_inputs, i)) continue;
        DType given = (DType)run->inputs[i].dtype;
        DType wanted = dtype_computed((DType)g->inputs.items[i].info.dtype);
        if (dtype_computed(given) != wanted)
            return FAIL(error, ARGUMENT, "input %zu is a GPUBuffer of %s; fill one with %s", i,
                        dtype_name(given), dtype_name(wanted));
        if (!takes_gpu_input(g, i, given, run->gpu_inputs.places[i].buffer->is_wide))
            return FAIL(error, ARGUMENT,
                        "input %zu is read on the CPU, so it cannot be a GPUBuffer; pass an array",
                        i);
    }
    return true;
}

static bool check_gpu_outputs(const Graph *g, GpuTensors outputs, Error *error) {
    if (outputs.count > g->outputs.count)
        return FAIL(error, ARGUMENT, "`out` has %zu entries, and the method %zu; pass one for each",
                    outputs.count, g->outputs.count);
    for (size_t i = 0; i < outputs.count; i++)
        if (gpu_tensor_place(outputs, i) && g->outputs.items[i].info.kind != PTERON_VALUE_TENSOR)
            return FAIL(error, ARGUMENT, "output %zu is no tensor; pass null for it in `out`", i);
    return true;
}

/* Not every JavaScript has 16-bit floats. */
static bool widen(pteron_tensor *tensor, Arena *arena) {
    if (tensor->dtype != PTERON_FLOAT16 && tensor->dtype != PTERON_BFLOAT16) return true;
    size_t count = tensor->size / pteron_dtype_size(tensor->dtype);
    float *wide = ARENA_NEW(arena, float, count);
    TRY(wide);
    dtype_convert(DTYPE_F32, wide, (DType)tensor->dtype, tensor->data, count);
    tensor->dtype = PTERON_FLOAT32;
    tensor->data = wide;
    tensor->size = count * sizeof *wide;
    return true;
}

static bool put_output(Reply *reply, const Run *run, uint32_t index) {
    Json *json = &reply->json;
    if (discards(run->discard, index)) {
        json_put_string(json, NULL, NULL);
        return true;
    }
    pteron_tensor *output = &run->outputs[index];
    if (reads_back(run, index)) TRY(widen(output, &reply->arena));
    if (output->dtype == PTERON_FLOAT16 || output->dtype == PTERON_BFLOAT16)
        output->dtype = PTERON_FLOAT32;
    json_open(json, NULL, '{');
    json_put_string(json, "dtype", pteron_dtype_name(output->dtype));
    json_put_integers(json, "shape", output->shape, output->rank);
    reply_put_pointer(reply, "data", output->data);
    json_put_integer(json, "size", (int64_t)output->size);
    json_close(json, '}');
    return true;
}

static void put_report(Json *json, const pteron_run_report *report) {
    json_open(json, "report", '{');
    json_put_integer(json, "dispatches", (int64_t)report->dispatches);
    json_put_integer(json, "submits", (int64_t)report->submits);
    json_put_integer(json, "bytesUploaded", (int64_t)report->bytes_uploaded);
    json_put_integer(json, "bytesReadBack", (int64_t)report->bytes_read_back);
    json_put_integer(json, "weightBytes", (int64_t)report->weight_bytes);
    json_put_integer(json, "stateBytes", (int64_t)report->state_bytes);
    json_put_integer(json, "activationBytes", (int64_t)report->activation_bytes);
    json_put_bool(json, "suppressed", report->suppressed);
    json_put_string(json, "reason", report->reason);
    json_close(json, '}');
}

typedef struct Call {
    Run run;
    uint32_t method;
    Arena *arena;
    LIST(pteron_dispatch_time) times;
    bool has_lost_a_time;
} Call;

static void keep_time(void *context, const pteron_dispatch_time *time) {
    Call *call = context;
    pteron_dispatch_time kept = *time;
    kept.operator_ids = arena_copy(call->arena, time->operator_ids,
                                   time->operator_count * sizeof *time->operator_ids);
    kept.shapes.inputs = arena_copy(call->arena, time->shapes.inputs,
                                    time->shapes.input_count * sizeof *time->shapes.inputs);
    call->has_lost_a_time |=
        !kept.operator_ids || !kept.shapes.inputs || !LIST_PUSH(call->arena, &call->times, kept);
}

/* The numbers are the last arguments of debug.c's addDispatch. */
static void put_time(Json *json, const pteron_dispatch_time *time) {
    json_open(json, NULL, '{');
    json_put_string(json, "kernel", time->kernel);
    json_open(json, "operators", '[');
    for (size_t i = 0; i < time->operator_count; i++) {
        pteron_operator_id id = time->operator_ids[i];
        json_put_integers(json, NULL, (int64_t[]){id.instruction, id.node_id}, 2);
    }
    json_close(json, ']');
    json_open(json, "shapes", '[');
    json_put_integers(json, NULL, time->shapes.result.sizes, time->shapes.result.rank);
    for (size_t i = 0; i < time->shapes.input_count; i++)
        json_put_integers(json, NULL, time->shapes.inputs[i].sizes, time->shapes.inputs[i].rank);
    json_close(json, ']');
    json_open(json, "numbers", '[');
    json_put_integer(json, NULL, (int64_t)time->main_operator);
    json_put_real(json, NULL, time->seconds);
    json_put_real(json, NULL, time->start_seconds);
    json_put_integer(json, NULL, (int64_t)time->flops);
    json_put_integer(json, NULL, (int64_t)time->bytes);
    json_close(json, ']');
    json_close(json, '}');
}

static bool put_results(Reply *reply, const Call *call) {
    Json *json = &reply->json;
    json_open(json, "outputs", '[');
    for (uint32_t i = 0; i < call->run.output_count; i++)
        TRY(put_output(reply, &call->run, i));
    json_close(json, ']');
    put_report(json, pteron_session_last_run(call->run.session));
    json_open(json, "times", '[');
    for (size_t i = 0; i < call->times.count; i++)
        put_time(json, &call->times.items[i]);
    json_close(json, ']');
    return !call->has_lost_a_time;
}

static bool check_call(Call *call, Error *error) {
    Run *run = &call->run;
    TRY(program_find_method(run->session->model->program, run->options.method, &call->method,
                            error));
    const Graph *g = &run->session->methods[call->method].graph;
    run->output_count = g->outputs.count;
    TRY(run->outputs = ARENA_NEW(call->arena, pteron_tensor, run->output_count));
    return check_gpu_inputs(g, run, error) && check_gpu_outputs(g, run->gpu_outputs, error);
}

/* `certificate` can be NULL. */
EXPORT(run)
const char *run_method(pteron_session *session, const char *method, const char *certificate,
                       bool is_timed, const pteron_tensor *inputs, Buffer *input_buffers,
                       size_t input_count, Buffer *output_buffers, size_t output_count) {
    Reply *reply = reply_begin();
    Error *error = &reply->error;
    Arena *arena = &reply->arena;
    bool ok = reply->progress;
    Call *call = reply->progress = ok ? reply->progress : ARENA_NEW(arena, Call, 1);
    if (!call) return reply_end(reply, false);
    Run *run = &call->run;
    if (!ok) {
        call->arena = arena;
        *run = (Run){session, {0, method, is_timed ? keep_time : NULL, call}, inputs, input_count};
        ok = place_buffers(input_buffers, input_count, arena, &run->gpu_inputs) &&
             place_buffers(output_buffers, output_count, arena, &run->gpu_outputs) &&
             (!certificate || pteron_certificate_parse(certificate, strlen(certificate),
                                                       &run->options.discard, NULL) == PTERON_OK) &&
             check_call(call, error);
    }
    bool has_run = ok && run_begin(run, call->method, error) && run_to_end(run, error) &&
                   put_results(reply, call);
    if (!error_is_not_yet(error)) pteron_certificate_release(run->options.discard);
    return reply_end(reply, has_run);
}
