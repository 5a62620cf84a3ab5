#include <string.h>

#include "passes/passes.h"

/* A concat as it was written, before its first parts gave way to an earlier one. */
typedef struct Written {
    Node *concat;
    Node **parts;
    int count;
} Written;

static bool run_together(const Node *a, const Node *b, const bool *is_constant) {
    return a->stage == b->stage && a->guard == b->guard && is_constant[a->id] == is_constant[b->id];
}

static bool extends(const Node *concat, const Written *earlier, const bool *is_constant) {
    return earlier->concat && earlier->concat->axis == concat->axis &&
           run_together(earlier->concat, concat, is_constant) &&
           earlier->count < concat->input_count &&
           memcmp((const void *)earlier->parts, (const void *)concat->inputs,
                  (size_t)earlier->count * sizeof(Node *)) == 0;
}

/* cat(a, b), cat(a, b, c)... become cat(a, b), cat(that, c)..., which copy each part once. */
bool share_concat_prefixes(Graph *g) {
    const bool *is_constant = find_constants(g);
    Written *by_first_part = ARENA_NEW(g->arena, Written, g->nodes.count);
    TRY(is_constant && by_first_part);
    for (size_t i = 0; i < g->nodes.count; i++) {
        Node *node = g->nodes.items[i];
        if (node->primitive != PRIM_CONCAT) continue;
        Written *latest = &by_first_part[node->inputs[0]->id];
        Written written = {node, node->inputs, node->input_count};
        if (extends(node, latest, is_constant)) {
            node->input_count -= latest->count - 1;
            node->inputs = arena_copy(g->arena, (const void *)(written.parts + latest->count - 1),
                                      (size_t)node->input_count * sizeof(Node *));
            TRY(node->inputs);
            node->inputs[0] = latest->concat;
        }
        *latest = written;
    }
    return graph_tidy(g);
}

/* The planner recurses through containers, and looks for each part in its own. */
enum { MAX_NESTED_CONCATS = 256, MAX_NESTED_PARTS = 256 };

bool nest_concats(Graph *g, const bool *is_constant) {
    int *depths = ARENA_NEW(g->arena, int, g->nodes.count);
    TRY(depths);
    for (size_t i = 0; i < g->nodes.count; i++) {
        Node *node = g->nodes.items[i];
        if (node->primitive != PRIM_CONCAT || is_constant[i]) continue;
        for (int k = 0; k < MIN(node->input_count, MAX_NESTED_PARTS); k++) {
            Node *part = node->inputs[k];
            if (part->primitive != PRIM_CONCAT || placement_of(g, part)->container ||
                !run_together(part, node, is_constant) || depths[part->id] == MAX_NESTED_CONCATS)
                continue;
            placement_of(g, part)->container = node;
            depths[i] = MAX(depths[i], depths[part->id] + 1);
        }
    }
    return true;
}
