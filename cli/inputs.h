/* The tensors for a method's inputs. Release the list even if making it fails. */
#pragma once

#include "loader.h"

typedef struct InputList {
    pteron_tensor *tensors;
    size_t count;
    bool wrong_usage; /* making it failed because the options do not suit these inputs */
} InputList;

/* From the -i options. The library, not this, judges their shapes and dtypes. */
bool inputs_read(const Options *options, const LoadedModel *model, InputList *out_inputs);

/* Without -i, each is made up at the upper bound of its shape. Floats are random; all else is zero,
 * a valid index. */
bool inputs_read_or_synthesize(const Options *options, const LoadedModel *model,
                               InputList *out_inputs);

void inputs_release(InputList *inputs);
