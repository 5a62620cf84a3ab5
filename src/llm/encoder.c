#include "llm/encoder.h"

#include <stdlib.h>
#include <string.h>

const char *encoder_open(Encoder *encoder, const pteron_model *model, uint32_t method) {
    const Graph *g = &model->methods[method].graph;
    *encoder = (Encoder){method, g};
    if (g->inputs.count != 1 || encoder_input(encoder)->rank < 2 ||
        encoder_input(encoder)->shape[0] != 1)
        return "does not take one tensor, with a batch of one";
    bool gives_tensor = g->outputs.count == 1 && g->outputs.items[0].node;
    return gives_tensor ? NULL : "does not return one tensor";
}

void encoder_close(Encoder *encoder) {
    free(encoder->copy.data);
}

bool encoder_keep_result(Encoder *encoder, Workspace *workspace, Error *error) {
    const pteron_value_info *most = &encoder->graph->outputs.items[0].info;
    int64_t count = MAX(MIN(product_of(most->shape, (int)most->rank), MAX_ELEMENTS), 1);
    TRY(encoder->kept.buffer = workspace_add_buffer(workspace));
    return workspace_reserve(workspace, encoder->kept.buffer, 4 * (uint64_t)count, error);
}

static Run run_on(Encoder *encoder, pteron_session *session, const pteron_tensor *source) {
    return (Run){session,
                 .inputs = source,
                 .input_count = 1,
                 .outputs = &encoder->result,
                 .output_count = 1,
                 .gpu_outputs = {&encoder->kept, 1},
                 .leaves_outputs = true};
}

bool encoder_check_source(Encoder *encoder, pteron_session *session, const pteron_tensor *source,
                          Error *error) {
    Run trial = run_on(encoder, session, source);
    trial.method = &session->methods[encoder->method];
    if (check_inputs(&trial, error)) return true;
    error_prepend(error, "the encoder's ");
    return false;
}

bool encoder_take_source(Encoder *encoder, const pteron_tensor *source, Place place) {
    encoder->has_run = false;
    encoder->source = (pteron_tensor){0};
    size_t size = place.buffer ? 0 : (size_t)dtype_bytes((DType)source->dtype, count_of(source));
    TRY(host_buffer_reserve(&encoder->copy, size, &(uint64_t){0}));
    if (size) memcpy(encoder->copy.data, source->data, size);
    encoder->source = *source;
    encoder->source.data = encoder->copy.data;
    encoder->source.size = size;
    encoder->place = place;
    return true;
}

bool encoder_catch_up(Encoder *encoder, pteron_session *session, Error *error) {
    if (!encoder->graph || encoder->has_run) return true;
    Run *run = &encoder->run;
    if (!run->method) {
        *run = run_on(encoder, session, &encoder->source);
        run->gpu_inputs = (GpuTensors){&encoder->place, 1};
    }
    return (encoder->has_run = run_whole(run, encoder->method, error));
}
