/* What must be true of a run's numbers: noted at import, and verified before each stage. */
#include "graph/graph.h"

static void explain(const Check *check, Number first, Number second, pteron_status status,
                    Error *error) {
    error_set(error, status, check->message, (long long)first.integer, (long long)second.integer);
    if (check->subject) error_prepend(error, "%s", check->subject);
}

void graph_require_of(Graph *g, const char *subject, Sym condition, const char *message, Sym first,
                      Sym second) {
    if (condition == SYM_ONE || !graph_ok(g)) return;
    Check check = {condition,       g->cursor.guard,   message,
                   {first, second}, g->cursor.origins, subject};
    if (condition == SYM_ZERO && check.guard == SYM_ONE)
        explain(&check, sym_entry(&g->symbols, first)->constant,
                sym_entry(&g->symbols, second)->constant, PTERON_ERROR_FORMAT, g->error);
    else if (!LIST_PUSH(g->arena, &g->checks, check))
        graph_fail_for_memory(g);
}

void graph_require(Graph *g, Sym condition, const char *message, Sym first, Sym second) {
    graph_require_of(g, NULL, condition, message, first, second);
}

Sym graph_require_equal(Graph *g, Sym a, Sym b, const char *message) {
    graph_require(g, sym_apply(&g->symbols, SYM_EQUAL, a, b, SYM_ZERO), message, a, b);
    return sym_is_constant(&g->symbols, b) ? b : a;
}

void graph_blame(const Graph *g, Origins origins, Error *error) {
    if (origins.count == 0) return;
    const Origin *origin = &g->origins.items[origins.items[0]];
    error_prepend(error, "%s: ", origin->claim ? origin->claim : origin->name);
    error->blames_operator = true;
    error->culprit = origin_id(origin);
}

bool graph_verify(const Graph *g, uint32_t stage, const Number *values, Error *error) {
    for (size_t i = 0; i < g->checks.count; i++) {
        const Check *check = &g->checks.items[i];
        uint32_t known_from = MAX(sym_entry(&g->symbols, check->condition)->stage,
                                  sym_entry(&g->symbols, check->guard)->stage);
        if (known_from != stage || values[check->condition].integer ||
            !values[check->guard].integer)
            continue;
        explain(check, values[check->values[0]], values[check->values[1]], PTERON_ERROR_ARGUMENT,
                error);
        graph_blame(g, check->origins, error);
        return false;
    }
    return true;
}
