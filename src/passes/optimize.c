#include "passes/passes.h"

static bool place_nodes(Graph *g, bool has_no_load) {
    TRY(g->placements = ARENA_NEW(g->arena, Placement, g->nodes.count));
    const bool *is_constant = find_constants(g);
    TRY(is_constant && nest_concats(g, is_constant));
    choose_weights(g, has_no_load ? NULL : is_constant);
    choose_layouts(g);
    return true;
}

static bool simplify(Graph *g, PassOptions options) {
    TRY(drop_unread_states(g));
    TRY(recover_patterns(g));
    TRY(find_spans(g));
    TRY(split_tables(g, options.max_binding_bytes));
    TRY(allow_halves(g, options.half_weights));
    TRY(drop_inner_casts(g));
    TRY(merge_sibling_products(g, options.max_binding_bytes));
    TRY(merge_sibling_norms(g));
    return narrow_weights(g, options.half_weights);
}

static bool arrange(Graph *g, PassOptions options) {
    TRY(fuse_maps(g));
    TRY(share_concat_prefixes(g));
    TRY(choose_widths(g));
    return place_nodes(g, options.has_no_load);
}

bool optimize_together(Graph *const *methods, size_t count, PassOptions options) {
    for (size_t i = 0; i < count; i++)
        TRY(simplify(methods[i], options));
    TRY(halve_caches(methods, count, options.half_cache));
    for (size_t i = 0; i < count; i++)
        TRY(arrange(methods[i], options));
    return true;
}

bool optimize(Graph *g, PassOptions options) {
    return optimize_together(&g, 1, options);
}
