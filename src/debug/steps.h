/* The export spells out many nodes, such as attention, in steps whose results no node has. A
 * reference takes the same steps, and names each by its kind and turn, such as "bmm 1 of 2". Where
 * the two took a kind a different number of times, no name fits. */
#pragma once

#include "debug/ancestry.h"

/* Makes a step the partner of each edge node that has none and is a part of just one node. */
bool pair_steps(const FxGraph *edge, Descent *descents, Arena *arena);
