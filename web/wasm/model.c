/* The exports that load a model and issue its certificates. */
#include "reply.h"
#include "runtime/loader.h"
#include "runtime/run.h"

IMPORT(onUpload) void host_on_upload(double done, double total);

static const char *const KIND_NAMES[] = {"tensor", "number", "string", "none"};

static void put_values(Json *json, const char *key, const pteron_value_info *values,
                       const char *const *names, size_t count) {
    json_open(json, key, '[');
    for (size_t i = 0; i < count; i++) {
        json_open(json, NULL, '{');
        json_put_string(json, "name", names[i]);
        json_put_string(json, "kind", KIND_NAMES[values[i].kind]);
        json_put_string(json, "dtype", pteron_dtype_name(values[i].dtype));
        json_put_integers(json, "shape", values[i].shape, values[i].rank);
        json_put_bool(json, "dynamic", values[i].dynamic);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static bool put_constants(Reply *reply, const pteron_method_info *method) {
    if (!method->constants) return true;
    Json *json = &reply->json;
    json_open(json, "constants", '[');
    for (size_t i = 0; i < method->output_count; i++) {
        const pteron_tensor *constant = &method->constants[i];
        if (method->outputs[i].kind == PTERON_VALUE_STRING) {
            const char *string = arena_copy(&reply->arena, constant->data, constant->size);
            TRY(string);
            json_put_string(json, NULL, string);
        } else if (constant->dtype == PTERON_BOOL) {
            json_put_bool(json, NULL, *(const bool *)constant->data);
        } else if (constant->dtype == PTERON_FLOAT64) {
            json_put_real(json, NULL, *(const double *)constant->data);
        } else {
            json_put_integer(json, NULL, *(const int64_t *)constant->data);
        }
    }
    json_close(json, ']');
    return true;
}

static void put_method(Json *json, const pteron_method_info *method) {
    json_put_string(json, "name", method->name);
    put_values(json, "inputs", method->inputs, method->input_names, method->input_count);
    put_values(json, "outputs", method->outputs, method->output_names, method->output_count);
    json_open(json, "operators", '[');
    for (size_t i = 0; i < method->operator_count; i++) {
        json_open(json, NULL, '{');
        json_put_string(json, "name", method->operators[i].name);
        json_put_integer(json, "count", (int64_t)method->operators[i].count);
        json_put_bool(json, "delegated", method->operators[i].delegated);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_put_integer(json, "weightBytes", (int64_t)method->weight_bytes);
    json_put_integer(json, "stateBytes", (int64_t)method->state_bytes);
}

static void put_inputs_on_host(Json *json, const Graph *g) {
    json_open(json, "inputsOnHost", '[');
    for (size_t i = 0; i < g->inputs.count; i++)
        json_put_bool(json, NULL,
                      !takes_gpu_input(g, i, (DType)g->inputs.items[i].info.dtype, false));
    json_close(json, ']');
}

static void on_progress(void *context, uint64_t done, uint64_t total) {
    (void)context;
    host_on_upload((double)done, (double)total);
}

typedef struct Load {
    Probes probes;
    pteron_device *device;
    Loader loader;
} Load;

/* After a failure JavaScript ends the module, so nothing is released. */
static pteron_model *load(Reply *reply, pteron_program *program,
                          const pteron_model_options *options) {
    Error *error = &reply->error;
    if (!reply->progress) reply->progress = ARENA_NEW(&reply->arena, Load, 1);
    Load *l = reply->progress;
    bool is_loaded =
        l &&
        (l->device || device_create(&(pteron_device_options){0}, &l->probes, &l->device, error)) &&
        run_probes(&l->probes, &l->device->pipelines, error) &&
        (l->loader.model || loader_begin(&l->loader, l->device, program, options, NULL, error)) &&
        loader_run(&l->loader, error);
    return is_loaded ? loader_end(&l->loader, true, error) : NULL;
}

static bool put_model(Reply *reply, const pteron_model *model) {
    const pteron_program *program = model->program;
    reply_put_pointer(reply, "model", model);
    json_put_string(&reply->json, "warning", pteron_program_warning(program));
    json_open(&reply->json, "methods", '[');
    for (size_t i = 0; i < pteron_program_method_count(program); i++) {
        json_open(&reply->json, NULL, '{');
        put_method(&reply->json, pteron_program_method(program, i));
        put_inputs_on_host(&reply->json, &model->methods[i].graph);
        TRY(put_constants(reply, pteron_program_method(program, i)));
        json_close(&reply->json, '}');
    }
    json_close(&reply->json, ']');
    return true;
}

EXPORT(loadModel)
const char *load_model(pteron_program *program, bool half_cache, bool half_precision,
                       bool float64_as_float32) {
    pteron_model_options options = {sizeof options, on_progress,    NULL,
                                    half_cache,     half_precision, float64_as_float32};
    Reply *reply = reply_begin();
    const pteron_model *model = load(reply, program, &options);
    return reply_end(reply, model && put_model(reply, model));
}

EXPORT(certify)
const char *certify(pteron_program *program, const char *method, size_t output,
                    pteron_proof proof) {
    Reply *reply = reply_begin();
    Error *error = &reply->error;
    pteron_certificate *certificate;
    const char *text = NULL;
    if (pteron_program_certify(program, method, output, proof, &certificate, error) == PTERON_OK &&
        pteron_certificate_text(certificate, &text, error) == PTERON_OK)
        json_put_string(&reply->json, "certificate", text);
    pteron_certificate_release(certificate);
    return reply_end(reply, !error_is_set(error));
}
