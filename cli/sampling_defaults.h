/* The sampling options that a converted folder took from its generation_config.json. */
#pragma once

#include "options.h"

typedef struct Sampling {
    pteron_sampling_options options; /* which can point at the rest */
    pteron_logit_bias *biases;
    const char **stop_strings;
    struct json_t *defaults;
} Sampling;

/* The options that were given, over the program's defaults. Release them even if this fails. */
bool sampling_choose(const Options *given, const pteron_program *program, Sampling *out_sampling);
void sampling_release(Sampling *sampling);
