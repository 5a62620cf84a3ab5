#include "graph/graph.h"

#include <string.h>

#include "base/limits.h"

enum { MAX_UNITED_ORIGINS = 1024 };

bool graph_init(Graph *g, Arena *arena, Error *error) {
    *g = (Graph){.arena = arena, .error = error, .cursor.guard = SYM_ONE};
    return symbols_init(&g->symbols, arena, error);
}

bool graph_seal(Graph *g) {
    TRY(graph_ok(g));
    g->error = g->symbols.error = NULL;
    return true;
}

bool graph_ok(Graph *g) {
    return !error_is_set(g->error);
}

Node *graph_fail(Graph *g, pteron_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(g->error, status, format, arguments);
    va_end(arguments);
    g->placeholder = (Node){.primitive = PRIM_IOTA};
    return &g->placeholder;
}

static Node *fail_for_memory(Graph *g) {
    error_set_out_of_memory(g->error);
    return &g->placeholder;
}

bool graph_spend(Graph *g, uint64_t work) {
    g->work += work;
    if (g->work > MAX_IMPORT_WORK)
        graph_fail(g, PTERON_ERROR_UNSUPPORTED,
                   "the program has more than %d instructions and arguments; split it",
                   MAX_IMPORT_WORK);
    return graph_ok(g);
}

Node *graph_add(Graph *g, Node node, Node *const *inputs, int input_count) {
    if (!graph_ok(g)) return &g->placeholder;
    if (g->nodes.count == MAX_NODES)
        return graph_fail(g, PTERON_ERROR_UNSUPPORTED,
                          "the method needs more than %d primitives; split it", MAX_NODES);
    node.inputs = arena_copy(g->arena, (const void *)inputs, (size_t)input_count * sizeof(Node *));
    node.input_count = input_count;
    node.id = (uint32_t)g->nodes.count;
    node.stage = g->cursor.stage;
    node.guard = g->cursor.guard;
    node.origins = g->cursor.origins;
    node.inner_axis = -1;

    Node *added = arena_copy(g->arena, &node, sizeof node);
    if (!added || !node.inputs || !LIST_PUSH(g->arena, &g->nodes, added)) return fail_for_memory(g);
    return added;
}

void graph_begin_operator(Graph *g, Origin origin) {
    uint32_t index = (uint32_t)g->origins.count;
    if (index == MAX_OPERATORS)
        graph_fail(g, PTERON_ERROR_UNSUPPORTED, "the method has more than %d operators; split it",
                   MAX_OPERATORS);
    const uint32_t *items = arena_copy(g->arena, &index, sizeof index);
    if (items && LIST_PUSH(g->arena, &g->origins, origin))
        g->cursor.origins = (Origins){items, 1};
    else
        fail_for_memory(g);
}

void graph_move_cursor(Graph *g, const Node *node) {
    g->cursor.stage = node->stage;
    g->cursor.guard = node->guard;
    g->cursor.origins = node->origins;
}

bool origins_add(Origins *to, Origins more, Arena *arena) {
    Origins a = *to;
    Origins b = more;
    if (a.items == b.items || b.count == 0 || a.count >= MAX_UNITED_ORIGINS) return true;
    if (a.count == 0 || b.count >= MAX_UNITED_ORIGINS) {
        *to = b;
        return true;
    }
    uint32_t *items = ARENA_NEW(arena, uint32_t, (size_t)a.count + b.count);
    TRY(items);
    uint32_t count = 0;
    for (uint32_t i = 0, k = 0; i < a.count || k < b.count; count++) {
        items[count] =
            MIN(i < a.count ? a.items[i] : UINT32_MAX, k < b.count ? b.items[k] : UINT32_MAX);
        i += i < a.count && a.items[i] == items[count];
        k += k < b.count && b.items[k] == items[count];
    }
    *to = (Origins){items, count};
    return true;
}

void graph_add_origins(Graph *g, Origins *to, const Node *from) {
    if (!origins_add(to, from->origins, g->arena)) fail_for_memory(g);
}

static void explain(const Check *check, Number first, Number second, pteron_status status,
                    Error *error) {
    error_set(error, status, check->message, (long long)first.integer, (long long)second.integer);
}

void graph_require(Graph *g, Sym condition, const char *message, Sym first, Sym second) {
    if (condition == SYM_ONE || !graph_ok(g)) return;
    Check check = {condition, g->cursor.guard, message, {first, second}, g->cursor.origins};
    if (condition == SYM_ZERO && check.guard == SYM_ONE)
        explain(&check, sym_entry(&g->symbols, first)->constant,
                sym_entry(&g->symbols, second)->constant, PTERON_ERROR_FORMAT, g->error);
    else if (!LIST_PUSH(g->arena, &g->checks, check))
        fail_for_memory(g);
}

Sym graph_require_equal(Graph *g, Sym a, Sym b, const char *message) {
    graph_require(g, sym_apply(&g->symbols, SYM_EQUAL, a, b, SYM_ZERO), message, a, b);
    return sym_is_constant(&g->symbols, b) ? b : a;
}

void graph_blame(const Graph *g, Origins origins, Error *error) {
    if (origins.count == 0) return;
    const Origin *origin = &g->origins.items[origins.items[0]];
    error_prepend(error, "%s: ", origin->name);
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

bool shape_equal(const Shape *a, const Shape *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof(Sym)) == 0;
}

Node *node_beneath(Node *node) {
    while ((node->primitive == PRIM_RESHAPE || node->primitive == PRIM_PERMUTE) &&
           node->inputs[0]->input_count)
        node = node->inputs[0];
    return node;
}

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
        if (node->primitive == PRIM_READ) use(tidying, &node, node->stage);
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
