/* What the host can tell of integer tensors, such as positions in a cache, without the GPU. Both
 * look only at nodes that are not fused yet. */
#pragma once

#include "graph/build.h"

/* Whether each element is the first plus a step for each place along each axis. */
bool find_steps(const Node *x, int64_t out_steps[MAX_RANK]);

/* The first element, if it follows from sizes and inputs. The host then reads those inputs. */
bool find_first(Graph *g, const Node *x, Sym *out_first);

/* Whether `index` counts up by one along `axis`, and stands still along the others. */
bool counts_along(const Node *index, int axis);
