#include "passes/passes.h"

bool optimize(Graph *g, uint64_t max_binding_bytes) {
    TRY(recover_patterns(g));
    TRY(split_tables(g, max_binding_bytes));
    mark_constants(g);
    TRY(fuse_maps(g));
    TRY(nest_concats(g));
    choose_weights(g);
    choose_layouts(g);
    return true;
}
