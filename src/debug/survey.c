#include "debug/survey.h"

#include <math.h>
#include <string.h>

#include "import/import.h"

bool survey_method(const pteron_program *program, uint32_t method, Arena *arena, Graph *out_graph,
                   Error *error) {
    TRY(graph_init(out_graph, arena, error));
    out_graph->lists_results = true;
    return import_method(&program->pte, &program->pte.methods[method], out_graph);
}

bool *find_working_operators(const Graph *g, Arena *arena) {
    bool *is_working = ARENA_NEW(arena, bool, g->origins.count);
    if (!is_working) return NULL;
    for (size_t i = 0; i < g->results.count; i++)
        is_working[g->results.items[i].origin] = true;
    for (size_t i = 0; i < g->nodes.count; i++) {
        const Node *node = g->nodes.items[i];
        if (node->primitive == PRIM_UPDATE && node->origins.count)
            is_working[node->origins.items[0]] = true;
    }
    for (size_t i = 0; i < g->origins.count; i++)
        is_working[i] &= strcmp(g->origins.items[i].name, "et_vk.prepack.default") != 0;
    return is_working;
}

/* Results are numbered from 1 in these, so that 0 is none. */
typedef struct Explorer {
    const Graph *g;
    Arena *arena;
    size_t *observed_as; /* by node */
    size_t *visited_for; /* by node */
    const Node **pending;
} Explorer;

static bool has_minus_infinity(const Graph *g, const Node *node) {
    for (int i = 0; node->primitive == PRIM_MAP && i < node->expression.count; i++) {
        const SymEntry *scalar = sym_entry(&g->symbols, node->expression.steps[i].scalar);
        if (scalar->op == SYM_CONSTANT && scalar->constant.real == -INFINITY) return true;
    }
    return false;
}

static bool explore(const Explorer *x, size_t index, Region *region) {
    const OperatorResult *result = &x->g->results.items[index];
    region->origins = (Origins){&result->origin, 1};
    size_t count = 0;
    x->pending[count++] = result->node;
    while (count) {
        const Node *node = x->pending[--count];
        if (x->observed_as[node->id]) {
            TRY(LIST_PUSH(x->arena, &region->sources, x->observed_as[node->id] - 1));
            continue;
        }
        region->reads_inputs |= node->primitive == PRIM_INPUT || node->primitive == PRIM_STATE;
        region->makes_mask |= has_minus_infinity(x->g, node);
        /* A constant, and a view that has no instruction, bear the origin of whatever came last. */
        if (node->input_count && !primitive_is_view(node->primitive))
            TRY(origins_add(&region->origins, node->origins, x->arena));
        for (int i = 0; i < node->input_count; i++) {
            size_t *visited_for = &x->visited_for[node->inputs[i]->id];
            if (*visited_for != index + 1) x->pending[count++] = node->inputs[i];
            *visited_for = index + 1;
        }
    }
    return true;
}

Region *find_regions(const Graph *g, const bool *is_observed, const bool *is_step, Arena *arena) {
    Region *regions = ARENA_NEW(arena, Region, g->results.count);
    Explorer x = {g, arena, ARENA_NEW(arena, size_t, g->nodes.count),
                  ARENA_NEW(arena, size_t, g->nodes.count),
                  ARENA_NEW(arena, const Node *, g->nodes.count)};
    if (!regions || !x.observed_as || !x.visited_for || !x.pending) return NULL;
    for (size_t i = 0; i < g->results.count; i++) {
        if (!is_observed[i]) continue;
        if (!explore(&x, i, &regions[i])) return NULL;
        if (is_step && is_step[i]) continue;
        Node *node = g->results.items[i].node;
        x.observed_as[node->id] = i + 1;
        size_t *beneath = &x.observed_as[node_beneath(node)->id];
        if (!*beneath) *beneath = i + 1;
    }
    return regions;
}
