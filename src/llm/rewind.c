#include "llm/rewind.h"

#include "llm/caches.h"

/* Slots past the position are stale after a rewind. Each node that holds some is followed, to see
 * whether anything takes notice of them. */
typedef struct Stale {
    const Node *state; /* or NULL, for a node that holds none */
    int axis;          /* along which the slots lie; NO_AXIS until the cache is written */
    bool is_mixed;     /* with other states' slots, as quantized keys are with their scales */
} Stale;

enum { NO_AXIS = -1 };

static bool is_leaf(const Entry *entry, Sym sym, SymOp op, int input, Sym where) {
    const SymEntry *leaf = sym_entry(&entry->graph->symbols, sym);
    return leaf->op == op && constant_of(entry->graph, leaf->operands[0]) == input &&
           leaf->operands[1] == where;
}

/* An index has another meaning if it is negative, which a generator's position never is. */
static bool is_position(const Entry *entry, Sym sym) {
    const SymEntry *choice = sym_entry(&entry->graph->symbols, sym);
    if (choice->op == SYM_SELECT) {
        const SymEntry *test = sym_entry(&entry->graph->symbols, choice->operands[0]);
        sym = choice->operands[2];
        if (test->op != SYM_LESS || test->operands[0] != sym || test->operands[1] != SYM_ZERO)
            return false;
    }
    return is_leaf(entry, sym, SYM_INPUT_ITEM, entry->position, SYM_ZERO);
}

/* Whether it is the position plus the number of tokens. */
static bool is_live_length(const Entry *entry, Sym sym) {
    const SymEntry *sum = sym_entry(&entry->graph->symbols, sym);
    if (sum->op != SYM_ADD) return false;
    bool is_first = is_position(entry, sum->operands[0]);
    Sym count = sum->operands[is_first];
    return is_position(entry, sum->operands[!is_first]) &&
           (count == SYM_ONE || is_leaf(entry, count, SYM_INPUT_SIZE, entry->tokens, SYM_ONE));
}

static int64_t elements_after(const Graph *g, const Node *node, int axis) {
    int64_t count = 1;
    for (int i = axis + 1; i < node->shape.rank; i++) {
        if (!sym_is_constant(&g->symbols, node->shape.dims[i])) return -1;
        count = saturating_mul(count, constant_of(g, node->shape.dims[i]));
    }
    return count;
}

/* Where an axis of `input` lies in the node, if each of its slots stays apart and in its place. */
static int follow_axis(const Graph *g, const Node *node, const Node *input, int axis) {
    switch (node->primitive) {
    case PRIM_EXPAND:
    case PRIM_MAP: return axis + node->shape.rank - input->shape.rank;
    case PRIM_SLICE:
        return node->slice.axis != axis || (node->slice.start == SYM_ZERO && node->slice.step == 1)
                   ? axis
                   : NO_AXIS;
    case PRIM_PERMUTE:
        for (int i = 0; i < node->shape.rank; i++)
            if (node->order[i] == axis) return i;
        return NO_AXIS;
    case PRIM_RESHAPE:
        for (int i = 0; i < node->shape.rank && elements_after(g, input, axis) > 0; i++)
            if (node->shape.dims[i] == input->shape.dims[axis] &&
                elements_after(g, node, i) == elements_after(g, input, axis))
                return i;
        return NO_AXIS;
    default: return NO_AXIS;
    }
}

static bool ignores_stale_slots(const Entry *entry, const Node *node, int input, int axis) {
    if (node->primitive == PRIM_SLICE)
        return node->slice.axis == axis && node->slice.start == SYM_ZERO && node->slice.step == 1 &&
               is_live_length(entry, node->shape.dims[axis]);
    return node->primitive == PRIM_ATTENTION && node->attention.is_causal &&
           is_position(entry, node->attention.position) && axis == 1 &&
           (input == ATTENTION_KEYS || input == ATTENTION_VALUES);
}

/* False if the node does something else with the slots of that input than pass them on. */
static bool pass_on(const Entry *entry, const Node *node, int input, Stale *stale) {
    Stale given = stale[node->inputs[input]->id];
    Stale *own = &stale[node->id];
    if (given.axis == NO_AXIS) {
        bool is_write = node->primitive == PRIM_UPDATE && input == 0 && node->slice.step == 1 &&
                        is_position(entry, node->slice.start);
        if (!is_write && !is_rearrangement(node)) return false;
        *own = (Stale){given.state, is_write ? node->slice.axis : NO_AXIS};
        return true;
    }
    if (ignores_stale_slots(entry, node, input, given.axis)) return true;
    int axis = follow_axis(entry->graph, node, node->inputs[input], given.axis);
    if (axis == NO_AXIS) return false;
    if (own->state && own->axis != axis) return false;
    *own = (Stale){given.state, axis, given.is_mixed || own->state};
    return true;
}

static bool keeps_its_slots(const State *state, const Stale *stale) {
    const Node *after = state->after;
    while (is_rearrangement(after))
        after = after->inputs[0];
    return after->primitive == PRIM_UPDATE && stale[after->id].state == state->before;
}

const bool *find_states_that_remember(const Entry *entry, Arena *scratch) {
    const Graph *g = entry->graph;
    bool *remembers = ARENA_NEW(scratch, bool, g->states.count);
    bool *is_read = ARENA_NEW(scratch, bool, g->states.count);
    Stale *stale = ARENA_NEW(scratch, Stale, g->nodes.count);
    if (!remembers || !is_read || !stale) return NULL;

    bool leaks = false; /* in a way that no one state accounts for */
    for (size_t i = 0; i < g->nodes.count; i++) {
        const Node *node = g->nodes.items[i];
        if (node->primitive == PRIM_STATE) stale[i] = (Stale){node, NO_AXIS};
        for (int k = 0; k < node->input_count; k++) {
            Stale given = stale[node->inputs[k]->id];
            if (!given.state) continue;
            is_read[given.state->index] = true;
            if (pass_on(entry, node, k, stale)) continue;
            remembers[given.state->index] = true;
            leaks |= given.is_mixed;
        }
    }
    leaks |= stale[g->outputs.items[0].node->id].state != NULL;
    for (size_t i = 0; i < g->states.count; i++) {
        const State *state = &g->states.items[i];
        const Node *source = stale[state->after->id].state;
        leaks |= source && source != state->before;
        remembers[i] |= is_read[i] && !keeps_its_slots(state, stale);
    }
    for (size_t i = 0; i < g->states.count; i++) {
        bool is_written = g->states.items[i].after != g->states.items[i].before;
        remembers[i] = is_written && (remembers[i] || leaks);
    }
    return remembers;
}
