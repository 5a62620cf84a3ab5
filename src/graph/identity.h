/* Numbers nodes so that two have the same number only if they compute the same values. Constant
 * nodes of different graphs can be compared too. */
#pragma once

#include "base/table.h"
#include "graph/graph.h"

/* A zeroed one, with an arena, is empty. */
typedef struct Identities {
    Arena *arena;
    Table by_description;
    uint32_t count;
    LIST(int64_t) description;
} Identities;

/* By node: a number from 1 for each that is wanted, and for all that those read. NULL on failure.
 */
const uint32_t *identify_nodes(Identities *identities, const Graph *g,
                               bool (*is_wanted)(const Graph *g, const Node *node));
