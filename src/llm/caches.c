#include "llm/caches.h"

/* What an integer is computed from. */
typedef enum Sources { FROM_POSITION = 1, FROM_TOKENS = 2, FROM_DIVISION = 4 } Sources;

typedef struct Tracer {
    const Entry *entry;
    uint8_t *of_sym;
    uint8_t *of_node;
} Tracer;

static bool is_division(Op op) {
    return op == OP_DIV_FLOOR || op == OP_DIV_TRUNC || op == OP_FMOD || op == OP_REMAINDER;
}

static bool is_ordering(Op op) {
    return op == OP_LT || op == OP_LE || op == OP_GT || op == OP_GE;
}

static uint8_t sources_of_input(const Entry *entry, int64_t index) {
    return index == entry->position ? FROM_POSITION : FROM_TOKENS;
}

static uint8_t trace_sym(const Tracer *t, const SymEntry *sym) {
    if (!sym->is_from_data) return 0;
    if (sym->op <= SYM_INPUT_MAX)
        return sources_of_input(t->entry, constant_of(t->entry->graph, sym->operands[0]));
    if (sym->op == SYM_READ) return FROM_POSITION;
    uint8_t sources = sym->op == SYM_MOD || sym->op == SYM_FLOOR_DIV ? FROM_DIVISION : 0;
    for (size_t i = 0; i < COUNT_OF(sym->operands); i++)
        sources |= t->of_sym[sym->operands[i]];
    return sources;
}

static uint8_t trace_node(const Tracer *t, const Node *node) {
    if (node->primitive == PRIM_INPUT) return sources_of_input(t->entry, node->index);
    if (node->primitive == PRIM_STATE) return node_is_float(node) ? FROM_TOKENS : FROM_POSITION;
    uint8_t sources = node->primitive == PRIM_SLICE ? t->of_sym[node->slice.start] : 0;
    for (int i = 0; i < node->input_count; i++)
        sources |= t->of_node[node->inputs[i]->id];
    for (int i = 0; node->primitive == PRIM_MAP && i < node->expression.count; i++) {
        const Step *step = &node->expression.steps[i];
        if (step->op == OP_SCALAR) sources |= t->of_sym[step->scalar];
        if (is_division(step->op)) sources |= FROM_DIVISION;
    }
    return sources;
}

static bool trace(Tracer *t, Arena *scratch) {
    const Graph *g = t->entry->graph;
    TRY(t->of_sym = ARENA_NEW(scratch, uint8_t, g->symbols.entries.count));
    TRY(t->of_node = ARENA_NEW(scratch, uint8_t, g->nodes.count));
    for (Sym sym = 0; sym < g->symbols.entries.count; sym++)
        t->of_sym[sym] = trace_sym(t, sym_entry(&g->symbols, sym));
    for (size_t i = 0; i < g->nodes.count; i++)
        t->of_node[i] = trace_node(t, g->nodes.items[i]);
    return true;
}

/* Maps, such as casts, move no slot. */
static bool writes_state(const Node *node) {
    if (node->primitive != PRIM_UPDATE && node->primitive != PRIM_SCATTER) return false;
    const Node *target = node->inputs[0];
    while (is_rearrangement(target) || (target->primitive == PRIM_MAP && target->input_count == 1))
        target = target->inputs[0];
    return target->primitive == PRIM_STATE;
}

/* The value of that argument of a step, if it is an integer constant; or else 0. */
static int64_t constant_argument(const Graph *g, const Node *map, const Step *step, int index) {
    const Step *argument = &map->expression.steps[step->arguments[index]];
    bool is_constant = argument->op == OP_SCALAR && !argument->is_float &&
                       sym_is_constant(&g->symbols, argument->scalar);
    return is_constant ? constant_of(g, argument->scalar) : 0;
}

/* Whether a step is one tensor less another, as the age of a key is. */
static bool is_difference(const Node *map, const Step *step) {
    const Step *steps = map->expression.steps;
    while (step->op == OP_FAIL_WITH)
        step = &steps[step->arguments[0]];
    if (step->op != OP_OPERAND)
        return step->op == OP_SUB && steps[step->arguments[1]].op != OP_SCALAR;
    const Node *input = map->inputs[step->arguments[0]];
    if (input->primitive != PRIM_MAP) return false;
    const Step *last = &input->expression.steps[input->expression.count - 1];
    return last->op != OP_OPERAND && is_difference(input, last);
}

static bool has_queries(const Node *mask) {
    int rank = mask->shape.rank;
    return rank > 1 && mask->shape.dims[rank - 2] != SYM_ONE;
}

/* What the maps of positions show of a ring. */
typedef struct Ring {
    int64_t period; /* the least that a position is divided by */
    int64_t window; /* the most that an age is compared with; 0 if none is */
    int64_t sinks;  /* the most that anything else is */
} Ring;

static void note_step(const Graph *g, const Node *map, const Step *step, bool is_mask, Ring *ring) {
    int64_t divisor = is_division(step->op) ? constant_argument(g, map, step, 1) : 0;
    if (divisor > 1) ring->period = MIN(ring->period, divisor);
    for (int side = 0; is_mask && is_ordering(step->op) && side < 2; side++) {
        int64_t bound = constant_argument(g, map, step, side);
        if (bound <= 0 || bound >= UNLIMITED) continue;
        bool is_age =
            has_queries(map) && is_difference(map, &map->expression.steps[step->arguments[!side]]);
        int64_t *known = is_age ? &ring->window : &ring->sinks;
        bool is_inclusive = (step->op == OP_LE || step->op == OP_GT) == side;
        *known = MAX(*known, bound + is_inclusive);
    }
}

/* The most tokens whose keys overwrite none that the first of them needs. A ring whose window does
 * not show takes one at a time. */
static int64_t longest_chunk(const Tracer *t, Sym slots) {
    const Graph *g = t->entry->graph;
    Ring ring = {.period = UNLIMITED};
    for (size_t i = 0; i < g->nodes.count; i++) {
        const Node *node = g->nodes.items[i];
        if (node->primitive != PRIM_MAP || !(t->of_node[i] & FROM_POSITION)) continue;
        bool is_mask = node->shape.rank > 0 && node->shape.dims[node->shape.rank - 1] == slots;
        for (int k = 0; k < node->expression.count; k++)
            note_step(g, node, &node->expression.steps[k], is_mask, &ring);
    }
    int64_t turning = MIN(constant_of(g, slots) - ring.sinks, ring.period);
    return ring.window ? MAX(turning - ring.window + 1, 1) : 1;
}

bool find_cache_limits(const Entry *entry, CacheLimits *limits, Arena *scratch) {
    const Graph *g = entry->graph;
    Tracer t = {entry};
    TRY(trace(&t, scratch));
    Sym latest_ring = SYM_ZERO;
    for (size_t i = 0; i < g->nodes.count; i++) {
        const Node *node = g->nodes.items[i];
        if (!writes_state(node)) continue;
        bool is_update = node->primitive == PRIM_UPDATE;
        uint8_t place = is_update ? t.of_sym[node->slice.start] : t.of_node[node->inputs[2]->id];
        Sym slots = node->shape.dims[is_update ? node->slice.axis : node->scatter.axis];
        if (!sym_is_constant(&g->symbols, slots)) continue;
        int64_t length = constant_of(g, slots);
        if (place == FROM_POSITION) limits->context = MIN(limits->context, length);
        if (place != (FROM_POSITION | FROM_DIVISION) || slots == latest_ring) continue;

        latest_ring = slots;
        /* An update cannot wrap in the middle. */
        int64_t chunk = is_update ? 1 : longest_chunk(&t, slots);
        limits->ring_length = MIN(limits->ring_length, length);
        limits->ring_chunk = MIN(limits->ring_chunk, chunk);
    }
    return true;
}
