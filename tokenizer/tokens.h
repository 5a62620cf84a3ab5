/* The list of ids that encoding fills. */
#pragma once

#include "pteron_tokenizer.h"

/* Fails only for lack of memory. */
bool tokens_append(pteron_tokens *tokens, int32_t id);
