#include "passes/passes.h"

bool drop_unread_states(Graph *g) {
    for (size_t i = 0; i < g->states.count; i++) {
        State *state = &g->states.items[i];
        if (state->before->uses > 0 || state->shared_key) continue;
        graph_move_cursor(g, state->before);
        state->before = state->after = graph_add(g, *state->before, NULL, 0);
    }
    return graph_tidy(g);
}
