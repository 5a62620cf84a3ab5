#include "passes/passes.h"

bool optimize(Graph *g, PassOptions options) {
    TRY(sink_cast_checks(g));
    TRY(recover_patterns(g));
    TRY(find_spans(g));
    TRY(split_tables(g, options.max_binding_bytes));
    mark_constants(g);
    TRY(merge_sibling_products(g, options.max_binding_bytes));
    mark_constants(g);
    TRY(allow_halves(g, options.half_weights));
    TRY(narrow_weights(g, options.half_weights));
    mark_constants(g);
    if (options.half_cache) halve_caches(g);
    TRY(fuse_maps(g));
    TRY(nest_concats(g));
    choose_weights(g);
    choose_layouts(g);
    return true;
}
