/* Which states a return to an earlier position leaves wrong. */
#pragma once

#include "llm/entry.h"

/* For each state, whether a run at an earlier position could tell that later ones have run. Only
 * a cache that is never read past the position is proven not to. NULL if memory ran out. */
const bool *find_states_that_remember(const Entry *entry, Arena *scratch);
