/* One run of a method, stage by stage. run_begin submits the first, and run_to_end waits for each
 * and submits the next, so a caller can queue other work between the two. Both are resumable. */
#pragma once

#include "runtime/stream.h"

/* Tensors that are copied from or to places on the GPU, as wide as their buffers say. One that is
 * past `count`, or whose place has no buffer, is on the host as usual. */
typedef struct GpuTensors {
    const Place *places;
    size_t count;
} GpuTensors;

static inline const Place *gpu_tensor_place(GpuTensors tensors, size_t index) {
    return index < tensors.count && tensors.places[index].buffer ? &tensors.places[index] : NULL;
}

typedef struct Run {
    pteron_session *session;
    pteron_run_options options;
    const pteron_tensor *inputs;
    size_t input_count;
    pteron_tensor *outputs;
    size_t output_count;
    /* Such an input's data on the host serves only the host's own checks. */
    GpuTensors gpu_inputs;
    /* Of inputs that the caller fetched from the GPU. Each took a buffer, a submit and a wait. */
    uint64_t input_readbacks;
    uint64_t input_bytes_read_back;
    /* Such an output gets a shape but no data. A buffer with no handle is made, to fit it. */
    GpuTensors gpu_outputs;
    /* The outputs stay on the GPU: they get a shape but no data, and the run ends without a wait.
     */
    bool leaves_outputs;
    bool follows_other_work; /* so the GPU gains nothing by an early start */
    /* Of a run that left its outputs for this one, which then checks its receipt too; or NULL. */
    Workspace *upstream;

    Discard discard;
    Selection *selection;
    const Method *method;
    SessionMethod *held;
    uint32_t stage;
    Plan *plan;
    Number item; /* what the last stage read */
    double start_seconds;
    uint64_t key; /* of its random numbers */
    GpuRead read;
    Tally tally;
    Tally upstream_tally;
    bool is_submitted; /* this stage */
    bool is_done;
} Run;

/* The fields down to `upstream` are the caller's to set. */
bool run_begin(Run *run, uint32_t method, Error *error);
bool run_to_end(Run *run, Error *error);
/* Does both. Afterwards `run->method` is NULL, unless the run is to be resumed. */
bool run_whole(Run *run, uint32_t method, Error *error);
/* Where the last stage, once started, puts an output that is not empty. */
Place run_output_place(const Run *run, uint32_t output);

static inline Stream run_stream(const Run *run) {
    pteron_session *session = run->session;
    return (Stream){session->model->device, &session->workspace, &run->method->graph,
                    &session->report, run->follows_other_work};
}

bool submit_stage(Run *run, Error *error);
/* Runs the stage's dispatches one by one. */
bool time_dispatches(Run *run, Error *error);
/* Tells the caller of each. Resumable. */
bool report_dispatch_times(const Run *run, Error *error);

/* The boundary between the caller's tensors and the GPU's. */
/* Whether an input can come from the GPU. The host reads a position, a condition or indices. */
bool takes_gpu_input(const Graph *g, size_t index, DType dtype, bool is_wide);
bool check_inputs(const Run *run, Error *error);
Number read_element(DType dtype, const void *elements, size_t index, bool as_real);
Number read_leaf(void *context, SymOp op, int64_t index, int64_t where);
bool upload_input(Run *run, const Transfer *upload, Error *error);
bool reads_back(const Run *run, uint32_t output);
/* Fails, having changed nothing, if a caller's buffer is too small. */
bool check_outputs(const Run *run, Error *error);
/* From the GPU's `words` to elements like those of `tensor`. */
bool deliver_elements(const pteron_tensor *tensor, void *into, const void *words, bool is_wide,
                      Error *error);
/* `results` is NULL if nothing was read back. */
bool deliver_outputs(Run *run, const uint8_t *results, Error *error);
