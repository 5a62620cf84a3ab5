/* What makes a model a language model, and what its file says about it. */
#pragma once

#include "pteron_generate.h"
#include "runtime/objects.h"

enum { INPUT_TOKENS, INPUT_POSITION, LANGUAGE_INPUTS };

/* It runs the methods that hold the file's metadata. */
bool describe_language_model(pteron_session *session, uint32_t *out_forward,
                             pteron_language_info *out_info, Arena *arena, Error *error);
/* Whether a run depends on the host knowing the tokens, as for `.item()` of one. */
bool host_reads_tokens(const Graph *g);
