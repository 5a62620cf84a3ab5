/* Graph to graph. Each pass takes a tidy graph, and leaves one. */
#pragma once

#include "graph/build.h"

typedef struct PassOptions {
    uint64_t max_binding_bytes; /* the one fact of the device that passes need */
    bool half_cache;
    bool half_weights;
    bool has_no_load; /* so its constants are computed in every run */
} PassOptions;

/* Runs them all. */
bool optimize(Graph *g, PassOptions options);
/* The same, for methods that may share state. */
bool optimize_together(Graph *const *methods, size_t count, PassOptions options);

/* Stops writing a state that nothing reads, such as the length that transformers keeps of a cache.
 */
bool drop_unread_states(Graph *g);
/* Turns what exporters spell out back into the primitives that have kernels of their own. */
bool recover_patterns(Graph *g);
/* Tells attention which keys its mask leaves to each query. Layers share equal masks. */
bool find_spans(Graph *g);
/* Cuts constant tables that are too large for one binding into runs of rows. */
bool split_tables(Graph *g, uint64_t max_bytes);
/* Builds a concat that extends an earlier one on that one. */
bool share_concat_prefixes(Graph *g);
/* Makes one of those that share an input, as Q, K and V do. */
bool merge_sibling_products(Graph *g, uint64_t max_bytes);
bool merge_sibling_norms(Graph *g);
/* It needs to know what allows halves. */
bool drop_inner_casts(Graph *g);
/* Holds the state that attention reads in 16-bit floats if the file does, or if `all`. Methods
 * that share a state hold it alike. */
bool halve_caches(Graph *const *methods, size_t count, bool all);
/* Lets attention take halves if the products that feed it do, and with `everywhere` all of both. */
bool allow_halves(Graph *g, bool everywhere);
/* Holds the weights of products as narrow as the file does, and with `halves_floats` in no more
 * than 16 bits. */
bool narrow_weights(Graph *g, bool halves_floats);
/* Joins chains of maps into single expressions. */
bool fuse_maps(Graph *g);
/* Says in which runs each int64 needs more than 32 bits. Nothing can be built after it. */
bool choose_widths(Graph *g);

/* By node: whether it depends on no input and no state. NULL if memory ran out. */
const bool *find_constants(Graph *g);

/* These fill in the placements. */

/* Stores a concat within the one that it is a part of. */
bool nest_concats(Graph *g, const bool *is_constant);
/* Decides which constants are computed at load: with NULL, none. The rest is left for each run. */
void choose_weights(Graph *g, const bool *is_constant);
/* Tells each node which axis its readers want contiguous. */
void choose_layouts(Graph *g);
