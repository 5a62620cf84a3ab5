#pragma once

#include "runtime/objects.h"

/* Starts compiling what the first run of a model will need, if its shapes are known already. A
 * failure to plan is of no account here: that run will meet it again. Finish `pending` in any case.
 */
void precompile_first_run(const pteron_model *model, PendingPipelines *pending);
