/* A mask that compares the positions of keys and queries makes attention causal. It then reads only
 * the part of its cache that is filled. */
#include "graph/progressions.h"
#include "passes/matching.h"

enum { QUERY_AXIS = -2, KEY_AXIS = -1, DEEPEST_CONDITION = 8 };

/* What a condition says of the key that query t sees. */
typedef struct Bounds {
    Graph *g;
    const Node *mask;
    Sym position;    /* at which the queries' own keys were written */
    bool is_causal;  /* it is at most position + t */
    bool has_window; /* it is no more than some distance below that */
} Bounds;

/* A number as a symbol and a constant, so that two can be compared. */
typedef struct Offset {
    Sym base;
    int64_t constant;
} Offset;

static Offset offset_of(const Graph *g, Sym sym) {
    Offset offset = {sym};
    for (;;) {
        const SymEntry *entry = sym_entry(&g->symbols, offset.base);
        if (entry->op == SYM_CONSTANT)
            return (Offset){SYM_ZERO, saturating_add(offset.constant, entry->constant.integer)};
        if ((entry->op != SYM_ADD && entry->op != SYM_SUB) ||
            !sym_is_constant(&g->symbols, entry->operands[1]))
            return offset;
        int64_t term = constant_of(g, entry->operands[1]);
        offset.constant = entry->op == SYM_ADD ? saturating_add(offset.constant, term)
                                               : saturating_sub(offset.constant, term);
        offset.base = entry->operands[0];
    }
}

/* Whether `x` counts up along that axis of the scores, and if so, from where. */
static bool counts_from(const Bounds *b, const Node *x, int axis, Offset *out_first) {
    int own = x->shape.rank + axis;
    Sym first;
    ONLY_IF((own < 0 ? SYM_ONE : size_of(b->g, x, own)) == size_of(b->g, b->mask, axis));
    ONLY_IF(counts_along(x, own) && find_first(b->g, x, &first));
    *out_first = offset_of(b->g, first);
    return true;
}

/* Takes in `low + gap <= high`. */
static bool add_comparison(Bounds *b, const Node *low, const Node *high, int gap) {
    Offset key;
    Offset query;
    bool is_ceiling = counts_from(b, low, KEY_AXIS, &key);
    ONLY_IF(is_ceiling || counts_from(b, high, KEY_AXIS, &key));
    ONLY_IF(counts_from(b, is_ceiling ? high : low, QUERY_AXIS, &query));
    Offset own = offset_of(b->g, b->position);
    ONLY_IF(key.base == SYM_ZERO && query.base == own.base);
    int64_t lead = saturating_sub(saturating_sub(query.constant, own.constant), key.constant);
    b->is_causal |= is_ceiling;
    b->has_window |= !is_ceiling;
    return is_ceiling ? lead == gap : lead <= -gap;
}

/* Takes in that `x` is true, or if `is_negated`, false. */
static bool add_condition(Bounds *b, const Node *x, bool is_negated, int depth) {
    ONLY_IF(depth < DEEPEST_CONDITION);
    if (node_is_fill(x)) return number_of(x) == (is_negated ? SYM_ZERO : SYM_ONE);
    if (x->primitive == PRIM_EXPAND) return add_condition(b, x->inputs[0], is_negated, depth + 1);
    ONLY_IF(x->primitive == PRIM_MAP);
    Op op = x->expression.steps[x->expression.count - 1].op;
    const Node *first = argument_of(x, op, 0);
    switch (op) {
    case OP_TO_BOOL: return add_condition(b, first, is_negated, depth + 1);
    case OP_IS_ZERO: return add_condition(b, first, !is_negated, depth + 1);
    case OP_AND:
    case OP_OR:
        return (op == OP_OR) == is_negated && add_condition(b, first, is_negated, depth + 1) &&
               add_condition(b, argument_of(x, op, 1), is_negated, depth + 1);
    case OP_LT:
    case OP_LE:
    case OP_GT:
    case OP_GE: {
        bool rises = (op == OP_LT || op == OP_LE) != is_negated;
        bool is_strict = (op == OP_LT || op == OP_GT) != is_negated;
        return add_comparison(b, argument_of(x, op, !rises), argument_of(x, op, rises), is_strict);
    }
    default: return false;
    }
}

static double rounded_filling(const Graph *g, const Node *x) {
    return filling_of(g, cast_argument(x) ? cast_argument(x) : x);
}

/* Past the views that only repeat it, or give it leading axes. */
static const Node *beneath_repeats(const Node *mask) {
    while (mask->primitive == PRIM_EXPAND || (mask->primitive == PRIM_RESHAPE &&
                                              same_matrices(&mask->shape, &mask->inputs[0]->shape)))
        mask = mask->inputs[0];
    return mask;
}

static bool add_mask(Bounds *b, const Node *mask) {
    mask = beneath_repeats(mask);
    for (int kept = 1; kept <= 2; kept++)
        if (rounded_filling(b->g, argument_of(mask, OP_WHERE, kept)) == 0 &&
            rounded_filling(b->g, argument_of(mask, OP_WHERE, 3 - kept)) <= MASKING_VALUE)
            return add_condition(b, beneath_repeats(argument_of(mask, OP_WHERE, 0)), kept == 2, 0);
    return false;
}

/* The write to a state that `x` is a view of; or NULL. */
static Node *cache_write_behind(Node *x) {
    Node *update = node_beneath(x);
    const Node *cache = input_of(update, PRIM_UPDATE);
    return cache && cache->primitive == PRIM_STATE ? update : NULL;
}

/* As it was given, before a negative one was counted from the end. */
static Sym position_of(const Graph *g, const Node *write) {
    const SymEntry *start = sym_entry(&g->symbols, write->slice.start);
    const SymEntry *test = sym_entry(&g->symbols, start->operands[0]);
    bool is_wrapped = start->op == SYM_SELECT && test->op == SYM_LESS &&
                      test->operands[0] == start->operands[2] && test->operands[1] == SYM_ZERO;
    return is_wrapped ? start->operands[2] : write->slice.start;
}

/* A window's mask stays, and its spans then skip the keys before it. */
Node *recover_causality(Graph *g, Node *node) {
    if (node->primitive != PRIM_ATTENTION || node->input_count <= ATTENTION_MASK ||
        node->attention.is_causal)
        return NULL;
    const Node *mask = node->inputs[ATTENTION_MASK];
    Node *writes[] = {cache_write_behind(node->inputs[ATTENTION_KEYS]),
                      cache_write_behind(node->inputs[ATTENTION_VALUES])};
    if (!writes[0]) return NULL;
    Bounds b = {g, mask, position_of(g, writes[0])};
    if (!add_mask(&b, mask) || !b.is_causal) return NULL;

    graph_require(g, sym_at_most(g, SYM_ZERO, b.position),
                  "position %lld is negative; count from 0", b.position, SYM_ZERO);
    /* Then no write counts from the end, and a generator can see that the caches rewind. */
    for (size_t i = 0; i < COUNT_OF(writes) && node->guard == SYM_ONE; i++)
        if (writes[i] && position_of(g, writes[i]) == b.position)
            writes[i]->slice.start = b.position;
    Node causal = *node;
    causal.attention.is_causal = true;
    causal.attention.position = b.position;
    return graph_add(g, causal, node->inputs, ATTENTION_MASK + b.has_window);
}
