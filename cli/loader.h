/* From the options to a session that is ready to run. */
#pragma once

#include "options.h"
#include "pteron.h"

/* Opens the .pte with its .ptd files, whether or not it can run. */
bool program_open(const Options *options, pteron_program **out_program);

/* Loading has two steps, so that a mistake in the inputs is found before the slow one. */
typedef struct LoadedModel {
    pteron_program *program;
    const pteron_method_info *method;
    pteron_tensor *outputs; /* of the latest run */
    pteron_device *device;
    pteron_model *weights;
    pteron_session *session;
    pteron_certificate *discard; /* names an output that runs skip; can be NULL */
    double device_seconds;       /* to open the device */
    double load_seconds;         /* to read the file and bring the weights to the GPU */
} LoadedModel;

/* Reads the program, and checks that it can run. Release the model even if this fails. */
bool model_open_program(const Options *options, LoadedModel *out_model);
/* Does that, and finds the method. */
bool model_open(const Options *options, LoadedModel *out_model);
/* Reads a certificate for every run to use. One that does not hold is no failure. */
bool model_read_certificate(LoadedModel *model, const char *path);
/* For a command that loads the weights in its own way. */
bool model_open_device(LoadedModel *model, const char *adapter);
/* Opens the device and brings the weights onto it. */
bool model_upload_weights(LoadedModel *model, const Options *options);
/* Does that, and makes the session. */
bool model_upload(LoadedModel *model, const Options *options);
/* `inputs` has one tensor for each input of the method. */
bool model_run(LoadedModel *model, const pteron_tensor *inputs);
/* Whether the latest run skipped this output. */
bool model_skipped(const LoadedModel *model, size_t output);
void model_release(LoadedModel *model);
