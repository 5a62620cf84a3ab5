#include "loader.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "file.h"
#include "progress.h"
#include "pteron_debug.h"
#include "terminal.h"

bool program_open(const Options *options, pteron_program **out_program) {
    pteron_source *data = allocate(options->data.count, sizeof *data);
    for (size_t i = 0; i < options->data.count; i++) {
        data[i].path = options->data.items[i];
    }
    pteron_source source = {.path = options->model};
    pteron_program_options program_options = {
        .size = sizeof program_options,
        .data = data,
        .data_count = options->data.count,
        .trust_export = options->trust_export,
    };
    pteron_error error;
    pteron_status status = pteron_program_open(&source, &program_options, out_program, &error);
    free(data);
    if (!succeeded(status, &error)) return false;

    const char *warning = pteron_program_warning(*out_program);
    if (warning) note("warning: %s", warning);
    return true;
}

bool model_open_program(const Options *options, LoadedModel *out_model) {
    *out_model = (LoadedModel){0};
    double start = seconds_now();
    if (!program_open(options, &out_model->program)) return false;
    out_model->load_seconds = seconds_now() - start;
    pteron_error error;
    pteron_status status = pteron_program_check(out_model->program, &error);
    pteron_error_add_source(&error, out_model->program, NULL);
    return succeeded(status, &error);
}

bool model_open(const Options *options, LoadedModel *out_model) {
    if (!model_open_program(options, out_model)) return false;
    pteron_error error;
    pteron_status status =
        pteron_program_find_method(out_model->program, options->method, &out_model->method, &error);
    if (!succeeded(status, &error)) return false;
    out_model->outputs = allocate(out_model->method->output_count, sizeof(pteron_tensor));
    return true;
}

bool model_read_certificate(LoadedModel *model, const char *path) {
    Bytes file;
    if (!file_read(path, file_is_plain_text, &file)) return false;
    pteron_error error;
    pteron_status status = pteron_certificate_parse(file.data, file.size, &model->discard, &error);
    free(file.data);
    return succeeded(status, &error);
}

bool model_open_device(LoadedModel *model, const char *adapter) {
    double start = seconds_now();
    pteron_device_options options = {.size = sizeof options, .adapter = adapter};
    pteron_error error;
    if (!succeeded(pteron_device_open(&options, &model->device, &error), &error)) return false;
    model->device_seconds = seconds_now() - start;

    const pteron_adapter_info *info = pteron_device_adapter(model->device);
    if (info->kind == PTERON_ADAPTER_SOFTWARE) {
        note("using a software adapter, %s, which is far slower than a GPU", info->name);
    }
    return true;
}

static void show_progress(void *bar, uint64_t done, uint64_t total) {
    progress_update(bar, done, total);
}

bool model_upload_weights(LoadedModel *model, const Options *options) {
    if (!model_open_device(model, options->device)) return false;

    double start = seconds_now();
    ProgressBar bar = progress_begin("Loading");
    pteron_model_options model_options = {
        .size = sizeof model_options,
        .on_progress = show_progress,
        .context = &bar,
        .half_cache = options->half_cache,
        .half_precision = options->half_precision,
        .float64_as_float32 = options->float64_as_float32,
    };
    pteron_error error;
    pteron_status status =
        pteron_model_load(model->device, model->program, &model_options, &model->weights, &error);
    progress_end(&bar);
    model->load_seconds += seconds_now() - start;
    return succeeded(status, &error);
}

bool model_upload(LoadedModel *model, const Options *options) {
    if (!model_upload_weights(model, options)) return false;
    double start = seconds_now();
    pteron_error error;
    pteron_status status = pteron_session_create(model->weights, &model->session, &error);
    pteron_session_seed(model->session, options->sampling.seed);
    model->load_seconds += seconds_now() - start;
    return succeeded(status, &error);
}

bool model_run(LoadedModel *model, const pteron_tensor *inputs) {
    const pteron_method_info *method = model->method;
    memset(model->outputs, 0, method->output_count * sizeof *model->outputs);
    pteron_run_options options = {
        .size = sizeof options,
        .method = method->name,
        .discard = model->discard,
    };
    pteron_error error;
    pteron_status status = pteron_session_run(model->session, &options, inputs, method->input_count,
                                              model->outputs, method->output_count, &error);
    if (status != PTERON_OK) pteron_error_add_source(&error, model->program, method->name);
    return succeeded(status, &error);
}

bool model_skipped(const LoadedModel *model, size_t output) {
    const pteron_run_report *run = pteron_session_last_run(model->session);
    return run->suppressed && run->suppressed_output == output;
}

void model_release(LoadedModel *model) {
    pteron_certificate_release(model->discard);
    pteron_session_release(model->session);
    pteron_model_release(model->weights);
    pteron_device_release(model->device);
    pteron_program_release(model->program);
    free(model->outputs);
}
