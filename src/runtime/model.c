#include <stdlib.h>

#include "runtime/foresight.h"
#include "runtime/loader.h"

static bool load_weights(pteron_model *model, const pteron_model_options *options,
                         const GraphEditor *editor, Error *error) {
    Loader loader;
    PendingPipelines pending = {0};
    bool is_sound = loader_begin(&loader, model, options, editor, error);
    if (is_sound) foresee_first_run(model, &pending);
    for (bool is_done = false; is_sound && !is_done;) {
        if (options->on_progress)
            options->on_progress(options->context, loader.bytes_done, model->weight_bytes);
        is_sound = loader_step(&loader, &is_done, error);
        gpu_wait(model->device->gpu, &loader.read);
    }
    loader_end(&loader);
    return pipelines_finish(&model->device->pipelines, &pending, error) && is_sound;
}

bool model_load(pteron_device *device, pteron_program *program, const pteron_model_options *given,
                const GraphEditor *editor, pteron_model **out_model, Error *error) {
    TRY(api_require(out_model, "out_model", error));
    *out_model = NULL;
    pteron_model_options options;
    TRY(api_require(device, "the device", error) &&
        api_options(&options, sizeof options, given, error));
    TRY(pteron_program_check(program, error) == PTERON_OK);

    pteron_model *model = calloc(1, sizeof *model);
    TRY(model);
    model->references = 1;
    model->device = device;
    model->program = program;
    device->references++;
    program->references++;
    if (load_weights(model, &options, editor, error))
        *out_model = model;
    else
        pteron_model_release(model);
    return *out_model;
}

pteron_status pteron_model_load(pteron_device *device, pteron_program *program,
                                const pteron_model_options *options, pteron_model **out_model,
                                pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    return api_end(model_load(device, program, options, NULL, out_model, error), error);
}

void pteron_model_release(pteron_model *model) {
    if (!model || --model->references > 0) return;
    for (size_t i = 0; i < model->weight_buffers.count; i++)
        gpu_buffer_release(model->device->gpu, model->weight_buffers.items[i]->handle);
    arena_free(&model->arena);
    pteron_program_release(model->program);
    pteron_device_release(model->device);
    free(model);
}
