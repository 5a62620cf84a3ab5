/* Chooses the next token on the GPU, as a small graph of the ordinary primitives. */
#pragma once

#include "pteron_generate.h"
#include "runtime/run.h"

enum {
    SAMPLER_LOGITS,
    SAMPLER_TEMPERATURE,
    SAMPLER_TOP_K,
    SAMPLER_TOP_P,
    SAMPLER_KEY, /* two words */
    SAMPLER_INPUTS = SAMPLER_KEY + 2
};

/* One choice in flight. */
typedef struct Choice {
    pteron_session *session;
    Run run;
    Place logits;
    double numbers[SAMPLER_INPUTS];
    pteron_tensor inputs[SAMPLER_INPUTS];
    pteron_tensor output;
    int32_t token;
} Choice;

bool sampler_build(Method *sampler, int64_t vocabulary_size, Arena *arena, Error *error);

/* Starts choosing among the logits that a run left in its workspace. The draw depends on the seed
 * and on `position`, so it repeats whatever else has run. */
bool choice_start(Choice *choice, Workspace *upstream, Place logits,
                  const pteron_sampling_options *options, int64_t position, Error *error);
/* Where the token will lie on the GPU, for work that is queued after it. */
Place choice_place(const Choice *choice);
/* Waits for the token, if one is in flight. Fails too if the run that made the logits did. */
bool choice_finish(Choice *choice, Error *error);
