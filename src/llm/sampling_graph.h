/* The choice of the next token, as a small graph of the ordinary primitives. */
#pragma once

#include "llm/timestamps.h"

/* Its inputs: tensors, and then numbers. */
enum {
    SAMPLER_LOGITS,
    SAMPLER_BIASES,
    SAMPLER_SEEN,   /* whether each token is in the history, as far as the host knows it */
    SAMPLER_LATEST, /* the token before, which the host may not know yet */
    SAMPLER_TENSORS,
    SAMPLER_HAS_BIASES = SAMPLER_TENSORS,
    SAMPLER_PENALTY,
    SAMPLER_TEMPERATURE,
    SAMPLER_TOP_K,
    SAMPLER_TOP_P,
    SAMPLER_LEAST_SCORE, /* the logarithm of min_p */
    SAMPLER_KEY,         /* two words */
    SAMPLER_TIMESTAMPS = SAMPLER_KEY + 2,
    SAMPLER_INPUTS = SAMPLER_TIMESTAMPS + TIMESTAMP_NUMBERS
};

enum { NO_CHOICE = -1 };

/* The dtype and shape of an input below SAMPLER_TENSORS. */
pteron_tensor sampling_tensor(int64_t vocabulary_size, uint32_t index);

/* Makes a sealed graph, whose one output is the token or NO_CHOICE. */
bool build_sampling_graph(Graph *g, int64_t vocabulary_size, Arena *arena, Error *error);
