/* Chooses the next token on the GPU, by running the sampling graph. */
#pragma once

#include "llm/sampling_graph.h"
#include "pteron_generate.h"
#include "runtime/run.h"

enum { CHOICES_IN_FLIGHT = 2 };

/* One choice in flight. */
typedef struct Choice {
    pteron_session *session;
    Run run;
    Place places[SAMPLER_TENSORS];
    double numbers[SAMPLER_INPUTS];
    pteron_tensor inputs[SAMPLER_INPUTS];
    pteron_tensor output;
    int32_t token;
} Choice;

typedef struct Sampler {
    Method method;
    int64_t vocabulary_size;
    Choice choices[CHOICES_IN_FLIGHT];
    Buffer *biases; /* these two are empty until an option needs them */
    Buffer *seen;
    TimestampRules rules; /* for the next generation */

    /* Of this generation. */
    double numbers[SAMPLER_INPUTS];
    uint64_t seed;
    int64_t queued; /* choices that have been started */
} Sampler;

/* The sampler must not move afterwards. Close it whether or not this succeeds. */
bool sampler_open(Sampler *sampler, pteron_model *model, int64_t vocabulary_size, Arena *arena,
                  Error *error);
void sampler_close(Sampler *sampler);

bool sampler_check_options(const Sampler *sampler, const pteron_sampling_options *options,
                           Error *error);
/* Begins a generation after a history. No choice may be in flight. */
bool sampler_begin(Sampler *sampler, const pteron_sampling_options *options, const int32_t *history,
                   size_t count, Error *error);
/* Starts choosing among the logits that a run left in its workspace. The draw depends on the seed
 * and on `position`, so it repeats whatever else has run. Resumable, as are the last two. */
bool sampler_queue(Sampler *sampler, Workspace *upstream, Place logits, int64_t position,
                   Error *error);
/* Where the newest choice will lie on the GPU, for work that is queued after it. */
Place sampler_newest(const Sampler *sampler);
/* Waits for the generation's choice with this index. NULL if it failed, or the run that made its
 * logits did. */
const Choice *sampler_take(Sampler *sampler, int64_t index, Error *error);
/* Waits for the choices in flight, which nobody wants. Sets `*has_failed` if one did. */
bool sampler_drain(Sampler *sampler, bool *has_failed, Error *error);
