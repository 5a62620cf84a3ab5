/* A model may cast what no integer holds, such as log(0), and then throw those elements away. So
 * the check of such a cast moves past the operators that can discard it. Until there, each value
 * has a tensor of fault words beside it. */
#include "passes/matching.h"
#include "passes/passes.h"

typedef struct Taint {
    bool is_value;      /* and not only a part of some check */
    bool meets_discard; /* it can discard, or reaches what can through maps and views */
    bool is_saturated;  /* its bad elements are as near the truth as 32 bits allow */
    bool is_asserted;
    Node *faults; /* NULL if it holds nothing from a bad cast */
} Taint;

typedef struct Sinking {
    Graph *g;
    Taint *taints; /* by node */
} Sinking;

static Op op_of(const Node *node) {
    const Expression *expression = &node->expression;
    return node->primitive == PRIM_MAP ? expression->steps[expression->count - 1].op : OP_OPERAND;
}

static bool can_discard(const Node *node) {
    Op op = op_of(node);
    bool can_hide =
        op == OP_MUL || op == OP_MAXIMUM || op == OP_MINIMUM || node->primitive == PRIM_SLICE;
    return op == OP_WHERE || (can_hide && !node_is_float(node));
}

static bool checks_overflow(const Graph *g, const Node *node) {
    double word = filling_of(g, argument_of(argument_of(node, OP_FAIL_WITH, 1), OP_MUL, 1));
    return fmod(word, FAULT_COUNT) == FAULT_OVERFLOW;
}

static bool passes_faults_on(const Graph *g, const Node *node) {
    if (op_of(node) == OP_FAIL_WITH) return checks_overflow(g, node);
    return node->primitive == PRIM_MAP ||
           (primitive_is_view(node->primitive) && node->primitive != PRIM_CHOOSE);
}

static void find_discards(const Sinking *s) {
    const Graph *g = s->g;
    for (size_t i = 0; i < g->outputs.count; i++)
        if (g->outputs.items[i].node) s->taints[g->outputs.items[i].node->id].is_value = true;
    for (size_t i = 0; i < g->states.count; i++)
        s->taints[g->states.items[i].after->id].is_value = true;
    for (size_t i = g->nodes.count; i-- > 0;) {
        const Node *node = g->nodes.items[i];
        Taint *taint = &s->taints[i];
        taint->is_value |= primitive_is_root(node->primitive);
        taint->meets_discard = (taint->meets_discard || can_discard(node)) && taint->is_value &&
                               passes_faults_on(g, node);
        for (int k = 0; taint->is_value && k < node->input_count; k++) {
            if (node->inputs[k] == argument_of(node, OP_FAIL_WITH, 1)) continue;
            s->taints[node->inputs[k]->id].is_value = true;
            s->taints[node->inputs[k]->id].meets_discard |= taint->meets_discard;
        }
    }
}

static Node *faults_of(const Sinking *s, const Node *node) {
    return s->taints[node->id].faults;
}

static Node *either(Graph *g, Node *a, Node *b) {
    return a && b && a != b ? build_binary(g, OP_MAXIMUM, a, b) : a ? a : b;
}

static Node *unless(Graph *g, Node *is_discarded, Node *faults) {
    return faults ? build_where(g, is_discarded, build_integer(g, 0), faults) : NULL;
}

/* As on x86, what even 64 bits do not hold becomes the least integer. */
static Node *saturating_cast(Graph *g, Node *x) {
    Node *is_beyond = build_binary(g, OP_OR, build_unary(g, OP_IS_NAN, x),
                                   build_binary(g, OP_GE, x, build_float(g, 0x1p63)));
    return build_promote(g, build_where(g, is_beyond, build_float(g, -0x1p31), x), DTYPE_I32);
}

static void sink_check(const Sinking *s, Node *check) {
    Node *value = argument_of(check, OP_FAIL_WITH, 0);
    Node *real = argument_of(value, OP_TO_INTEGER, 0);
    if (!real && !faults_of(s, value)) return;
    Taint *taint = &s->taints[check->id];
    taint->faults = either(s->g, faults_of(s, value), argument_of(check, OP_FAIL_WITH, 1));
    taint->is_saturated = !faults_of(s, value);
    check->replacement = real ? saturating_cast(s->g, real) : value;
}

static Node *faults_of_choice(const Sinking *s, const Node *where) {
    Graph *g = s->g;
    Node *condition = argument_of(where, OP_WHERE, 0);
    Node *if_true = faults_of(s, argument_of(where, OP_WHERE, 1));
    Node *if_false = faults_of(s, argument_of(where, OP_WHERE, 2));
    Node *chosen = either(g, unless(g, build_unary(g, OP_IS_ZERO, condition), if_true),
                          unless(g, condition, if_false));
    return either(g, faults_of(s, condition), chosen);
}

/* Where the one bad operand `bad` makes no difference to an integer map; NULL if it always can. */
static Node *where_hidden(const Sinking *s, const Node *map, Node *bad) {
    Graph *g = s->g;
    Op op = op_of(map);
    if (!can_discard(map) || map->input_count != 2) return NULL;
    if (op == OP_MUL) return build_unary(g, OP_IS_ZERO, map->inputs[map->inputs[0] == bad]);
    s->taints[map->id].is_saturated = s->taints[bad->id].is_saturated;
    if (!s->taints[bad->id].is_saturated) return NULL;
    return build_binary(g, op == OP_MAXIMUM ? OP_LT : OP_GT, bad, build_integer(g, 0));
}

static Node *faults_of_map(const Sinking *s, const Node *map, Node *bad) {
    if (op_of(map) == OP_WHERE) return faults_of_choice(s, map);
    Node *others = NULL;
    for (int i = 0; i < map->input_count; i++)
        if (map->inputs[i] != bad) others = either(s->g, others, faults_of(s, map->inputs[i]));
    Node *is_hidden = others ? NULL : where_hidden(s, map, bad);
    return is_hidden ? unless(s->g, is_hidden, faults_of(s, bad))
                     : either(s->g, others, faults_of(s, bad));
}

static Node *faults_of_view(const Sinking *s, const Node *view) {
    const Node *viewed = view->inputs[0];
    Node *faults = build_expand(s->g, faults_of(s, viewed), viewed->shape);
    Node same = *view;
    same.dtype = DTYPE_I32;
    s->taints[view->id].is_saturated = s->taints[viewed->id].is_saturated;
    return graph_add(s->g, same, &faults, 1);
}

static void assert_sound(const Sinking *s, const Node *node) {
    Taint *taint = node ? &s->taints[node->id] : NULL;
    if (!taint || !taint->faults || taint->is_asserted) return;
    taint->is_asserted = true;
    graph_move_cursor(s->g, node);
    build_assertion(s->g, taint->faults);
}

static void follow_faults(const Sinking *s, Node *node) {
    Taint *taint = &s->taints[node->id];
    Node *bad = NULL;
    for (int i = 0; i < node->input_count && taint->is_value; i++) {
        if (!taint->meets_discard) assert_sound(s, node->inputs[i]);
        if (faults_of(s, node->inputs[i])) bad = node->inputs[i];
    }
    if (!taint->meets_discard) return;
    graph_move_cursor(s->g, node);
    if (op_of(node) == OP_FAIL_WITH)
        sink_check(s, node);
    else if (bad)
        taint->faults =
            node->primitive == PRIM_MAP ? faults_of_map(s, node, bad) : faults_of_view(s, node);
}

bool sink_cast_checks(Graph *g) {
    size_t count = g->nodes.count;
    Sinking s = {g, ARENA_NEW(g->arena, Taint, count)};
    TRY(s.taints);
    find_discards(&s);
    for (size_t i = 0; i < count && graph_ok(g); i++)
        follow_faults(&s, g->nodes.items[i]);
    for (size_t i = 0; i < g->outputs.count; i++)
        assert_sound(&s, g->outputs.items[i].node);
    for (size_t i = 0; i < g->states.count; i++)
        assert_sound(&s, g->states.items[i].after);
    return g->nodes.count == count ? graph_ok(g) : graph_tidy(g);
}
