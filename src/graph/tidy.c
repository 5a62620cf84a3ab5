/* Puts a graph in order again, after its import or a pass. */
#include "graph/graph.h"

static Node *resolve(Node *node) {
    while (node->replacement)
        node = node->replacement;
    return node;
}

typedef struct Tidying {
    Node **pending; /* a stack, since graphs are deeper than the C stack */
    size_t pending_count;
} Tidying;

static void use(Tidying *tidying, Node **reference, uint32_t stage) {
    Node *node = *reference = resolve(*reference);
    node->is_carried |= node->stage < stage;
    if (node->uses++ == 0) tidying->pending[tidying->pending_count++] = node;
}

static void use_inputs(Tidying *tidying) {
    while (tidying->pending_count) {
        Node *node = tidying->pending[--tidying->pending_count];
        for (int i = 0; i < node->input_count; i++)
            use(tidying, &node->inputs[i], node->stage);
    }
}

static void count_uses(Graph *g, Tidying *tidying) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        g->nodes.items[i]->uses = 0;
        g->nodes.items[i]->is_carried = false;
    }
    for (size_t i = 0; i < g->nodes.count; i++) {
        Node *node = g->nodes.items[i];
        if (primitive_is_root(node->primitive)) use(tidying, &node, node->stage);
    }
    for (size_t i = 0; i < g->outputs.count; i++)
        if (g->outputs.items[i].node) use(tidying, &g->outputs.items[i].node, g->last_stage);
    for (size_t i = 0; i < g->states.count; i++)
        use(tidying, &g->states.items[i].after, g->last_stage);
    use_inputs(tidying);

    /* A listed result stays while anything reads its elements, if only through another view. */
    for (size_t i = 0; g->lists_results && i < g->results.count; i++) {
        Node *node = g->results.items[i].node;
        if (node_beneath(node)->uses) use(tidying, &node, node->stage);
    }
    use_inputs(tidying);
}

bool graph_tidy(Graph *g) {
    TRY(graph_ok(g));
    size_t count = g->nodes.count;
    Tidying tidying = {.pending = ARENA_NEW(g->arena, Node *, count)};
    Node **sorted = ARENA_NEW(g->arena, Node *, count);
    int *inputs_placed = ARENA_NEW(g->arena, int, count); /* past the last once it is placed too */
    TRY(tidying.pending && sorted && inputs_placed);
    count_uses(g, &tidying);

    size_t sorted_count = 0;
    for (size_t i = 0; i < count; i++) {
        /* A replacement takes the place of the node that it replaces. */
        Node *root = resolve(g->nodes.items[i]);
        if (root->uses == 0 || inputs_placed[root->id] > root->input_count) continue;
        tidying.pending[tidying.pending_count++] = root;
        while (tidying.pending_count) {
            Node *node = tidying.pending[tidying.pending_count - 1];
            int next = inputs_placed[node->id]++;
            if (next == node->input_count) {
                sorted[sorted_count++] = node;
                tidying.pending_count--;
            } else if (inputs_placed[node->inputs[next]->id] == 0) {
                tidying.pending[tidying.pending_count++] = node->inputs[next];
            }
        }
    }
    for (size_t i = 0; i < sorted_count; i++)
        sorted[i]->id = (uint32_t)i;
    g->nodes.items = sorted;
    g->nodes.count = sorted_count;
    g->nodes.capacity = count;
    return true;
}
