/* All of pteron_generate.h that can wait is resumable, but for the creation, which this is. */
#pragma once

#include "base/error.h"
#include "pteron_generate.h"

/* `*generator` starts as NULL, and is NULL again after a failure. */
bool generator_create(pteron_model *model, const pteron_generator_options *options,
                      pteron_generator **generator, Error *error);
