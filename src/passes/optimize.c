#include "passes/passes.h"

bool optimize(Graph *g, PassOptions options) {
    TRY(drop_unread_states(g));
    TRY(recover_patterns(g));
    TRY(find_spans(g));
    TRY(split_tables(g, options.max_binding_bytes));
    mark_constants(g);
    TRY(allow_halves(g, options.half_weights));
    TRY(drop_inner_casts(g));
    TRY(merge_sibling_products(g, options.max_binding_bytes));
    mark_constants(g);
    TRY(merge_sibling_norms(g));
    mark_constants(g);
    TRY(narrow_weights(g, options.half_weights));
    mark_constants(g);
    halve_caches(g, options.half_cache);
    TRY(fuse_maps(g));
    TRY(nest_concats(g));
    TRY(choose_widths(g));
    for (size_t i = 0; options.has_no_load && i < g->nodes.count; i++)
        g->nodes.items[i]->is_constant = false;
    choose_weights(g);
    choose_layouts(g);
    return true;
}
