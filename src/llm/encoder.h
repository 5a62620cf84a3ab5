/* The method that takes in a source, such as a sentence or a spectrogram, for a decoder to attend
 * to. It leaves its work in state that the two share, or in a result that the decoder is given. */
#pragma once

#include "runtime/run.h"

typedef struct Encoder {
    uint32_t method;
    const Graph *graph; /* NULL if the model has no encoder */

    /* The source is kept, since the encoder must run again after any reset of the state. */
    pteron_tensor source; /* of rank 0 until there is one */
    HostBuffer copy;
    Place place; /* if it has a buffer, the source lies there instead */

    Run run;
    pteron_tensor result;
    Place kept; /* the result; with no buffer unless the decoder takes it */
    bool has_run;
} Encoder;

/* Returns why the method is no encoder, or NULL. */
const char *encoder_open(Encoder *encoder, const pteron_model *model, uint32_t method);
void encoder_close(Encoder *encoder);

static inline const pteron_value_info *encoder_input(const Encoder *encoder) {
    return &encoder->graph->inputs.items[0].info;
}

bool encoder_keep_result(Encoder *encoder, Workspace *workspace, Error *error);
bool encoder_check_source(Encoder *encoder, pteron_session *session, const pteron_tensor *source,
                          Error *error);
bool encoder_take_source(Encoder *encoder, const pteron_tensor *source, Place place);
/* Queues the encoder, unless it has run on this source. Resumable. */
bool encoder_catch_up(Encoder *encoder, pteron_session *session, Error *error);
