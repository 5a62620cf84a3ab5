/* One run of a method, stage by stage. It never waits: while it is not done, the caller lets `read`
 * complete and then takes another step. */
#pragma once

#include "runtime/objects.h"

typedef struct Run {
    pteron_session *session;
    pteron_run_options options;
    const pteron_tensor *inputs;
    size_t input_count;
    pteron_tensor *outputs;
    size_t output_count;

    const Method *method;
    SessionMethod *held;
    uint32_t stage;
    Plan *plan;
    Number item; /* what the last stage read */
    GpuRead read;
    bool is_done;
} Run;

/* The fields down to `output_count` are the caller's to set. */
bool run_begin(Run *run, Error *error);
bool run_step(Run *run, Error *error);

/* The boundary between the caller's tensors and the GPU's. */
bool check_inputs(const Run *run, Error *error);
Number read_leaf(void *run, SymOp op, int64_t index, int64_t where);
bool upload_input(Run *run, const Transfer *upload, Error *error);
/* Fails, having changed nothing, if a caller's buffer is too small. */
bool check_outputs(const Run *run, Error *error);
/* `results` is NULL if nothing was read back. */
bool deliver_outputs(Run *run, const uint8_t *results, Error *error);
