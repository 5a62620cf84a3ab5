/* Matches the nodes of an edge graph with those of a graph that it came from: its ancestor. */
#pragma once

#include "debug/lineage_file.h"

/* One result of a node of the ancestor. */
typedef struct Partner {
    uint32_t node; /* plus one; 0 if there is none */
    uint32_t result;
    const char *step; /* if it is only a step on the way to the node's result: see steps.h */
} Partner;

/* What an edge node is to the ancestor. */
typedef struct Descent {
    LIST(uint32_t) nodes; /* those whose work it has a share in */
    Partner partner;      /* the result that has the same elements, in the same order */
    bool is_inserted;
} Descent;

typedef struct Ancestry {
    uint32_t *handles; /* by node of the ancestor */
    Descent *descents; /* by node of the edge graph */
} Ancestry;

/* Fails, listing the edge nodes that found no match, if `ancestor` is none. */
bool ancestry_trace(const FxGraph *edge, const FxGraph *ancestor, uint32_t identifier_count,
                    Arena *arena, Ancestry *out_ancestry, Error *error);
