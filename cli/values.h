/* How reports describe an input or an output. */
#pragma once

#include "json.h"
#include "pteron.h"

/* The description of a value that is at hand: its live dtype and shape, and the declared kind. */
pteron_value_info value_describe(const pteron_value_info *declared, const pteron_tensor *tensor);

/* Such as "float32 [1, 3]", "float32 up to [4, 3]", "int64 number", "string" or "none". */
void value_print(const pteron_value_info *value);

/* Adds "kind", "dtype" and "shape" to the open object. */
void value_write_json(Json *json, const pteron_value_info *value);
