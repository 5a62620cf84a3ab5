/* What makes a model a language model, and what its file says about it. */
#pragma once

#include "pteron_generate.h"
#include "runtime/objects.h"

enum { INPUT_TOKENS, INPUT_POSITION, LANGUAGE_INPUTS };

bool describe_language_model(const pteron_model *model, uint32_t *out_forward,
                             pteron_language_info *out_info, Arena *arena, Error *error);
