#include <stdlib.h>

#include "runtime/loader.h"

bool model_load(pteron_device *device, pteron_program *program, const pteron_model_options *given,
                const GraphEditor *editor, pteron_model **out_model, Error *error) {
    TRY(api_require(out_model, "out_model", error));
    *out_model = NULL;
    pteron_model_options options;
    TRY(api_require(device, "the device", error) &&
        api_options(&options, sizeof options, given, error));
    TRY(pteron_program_check(program, error) == PTERON_OK);

    Loader loader;
    bool is_loaded = loader_begin(&loader, device, program, &options, editor, error) &&
                     loader_run(&loader, error);
    return (*out_model = loader_end(&loader, is_loaded, error));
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
