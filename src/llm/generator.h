/* All of pteron_generate.h that can wait is resumable, but for the creation, which this is. */
#pragma once

#include "llm/sampler.h"

/* `*generator` starts as NULL, and is NULL again after a failure. */
bool generator_create(pteron_model *model, const pteron_generator_options *options,
                      pteron_generator **generator, Error *error);
/* If `place` has a buffer, the source lies there, for as long as it is in use. Resumable. */
bool generator_set_source(pteron_generator *generator, const pteron_tensor *source, Place place,
                          Error *error);
/* From the next start on. */
void generator_follow_rules(pteron_generator *generator, TimestampRules rules);
