#include "sampling_defaults.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "memory.h"
#include "terminal.h"

/* A bias that was given replaces the default of its token. */
static void add_biases(Sampling *sampling, json_t *defaults) {
    pteron_sampling_options *options = &sampling->options;
    size_t given = options->logit_bias_count;
    sampling->biases = allocate(given + json_object_size(defaults), sizeof *sampling->biases);
    for (size_t i = 0; i < given; i++) {
        sampling->biases[i] = options->logit_biases[i];
        char key[16];
        snprintf(key, sizeof key, "%d", (int)sampling->biases[i].token);
        json_object_del(defaults, key);
    }
    const char *key;
    json_t *bias;
    json_object_foreach(defaults, key, bias) {
        sampling->biases[options->logit_bias_count++] =
            (pteron_logit_bias){(int32_t)strtol(key, NULL, 10), json_number_value(bias)};
    }
    options->logit_biases = sampling->biases;
}

/* They are one string, or a list. */
static void take_stop_strings(Sampling *sampling, const json_t *defaults) {
    size_t count = json_is_string(defaults) ? 1 : json_array_size(defaults);
    sampling->stop_strings = (const char **)allocate(count, sizeof(const char *));
    for (size_t i = 0; i < count; i++) {
        const json_t *stop = json_is_string(defaults) ? defaults : json_array_get(defaults, i);
        sampling->stop_strings[i] = json_string_value(stop);
    }
    sampling->options.stop_strings = sampling->stop_strings;
    sampling->options.stop_string_count = count;
}

bool sampling_choose(const Options *given, const pteron_program *program, Sampling *out_sampling) {
    *out_sampling = (Sampling){given->sampling};
    size_t count = 0;
    const pteron_tensor *text = pteron_program_metadata(program, "sampling", &count);
    if (!text || count != 1) return true;
    json_t *defaults = out_sampling->defaults = json_loadb(text->data, text->size, 0, NULL);
    if (!json_is_object(defaults)) {
        return FAIL("the sampling defaults of %s are damaged; convert it again", given->model);
    }

    pteron_sampling_options *options = &out_sampling->options;
    OptionSet absent = ~given->given;
    if (absent & OPTION(MAX_TOKENS)) {
        options->max_tokens = json_integer_value(json_object_get(defaults, "max_tokens"));
    }
    if (absent & OPTION(TOP_K)) {
        options->top_k = json_integer_value(json_object_get(defaults, "top_k"));
    }
    if (absent & OPTION(TOP_P)) {
        options->top_p = json_number_value(json_object_get(defaults, "top_p"));
    }
    if (absent & OPTION(MIN_P)) {
        options->min_p = json_number_value(json_object_get(defaults, "min_p"));
    }
    if (absent & OPTION(REPETITION_PENALTY)) {
        options->repetition_penalty =
            json_number_value(json_object_get(defaults, "repetition_penalty"));
    }
    if (absent & OPTION(STOP)) {
        take_stop_strings(out_sampling, json_object_get(defaults, "stop_strings"));
    }
    add_biases(out_sampling, json_object_get(defaults, "logit_bias"));
    return true;
}

void sampling_release(Sampling *sampling) {
    free(sampling->biases);
    free((void *)sampling->stop_strings);
    json_decref(sampling->defaults);
}
