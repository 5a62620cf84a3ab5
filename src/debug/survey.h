/* A method as the file has it, before any pass: its operators, and what flows between them. */
#pragma once

#include "runtime/objects.h"

/* The graph must not move afterwards. */
bool survey_method(const pteron_program *program, uint32_t method, Arena *arena, Graph *out_graph,
                   Error *error);

/* By origin: whether it gives or changes a tensor, and is more than the naming of a weight. NULL if
 * memory ran out. */
bool *find_working_operators(const Graph *g, Arena *arena);

/* A result that is dead, or in a branch, is not there to be read at the end of a run. */
static inline bool result_is_observable(const OperatorResult *result) {
    return result->node->uses > 0 && result->node->guard == SYM_ONE;
}

/* All that lies between a result and the observed results before it. */
typedef struct Region {
    Origins origins;
    LIST(size_t) sources; /* those results */
    bool reads_inputs;    /* or state, other than through them */
    bool makes_mask;      /* it has -inf as a literal */
} Region;

/* Gives a region for each result that `is_observed`. A region goes on past one that `is_step`,
 * unless that list is NULL. NULL if memory ran out. */
Region *find_regions(const Graph *g, const bool *is_observed, const bool *is_step, Arena *arena);
