#include "graph/identity.h"

#include <string.h>

typedef struct Describer {
    Identities *identities;
    const Graph *g;
    bool failed;
} Describer;

static void add(Describer *d, int64_t word) {
    d->failed |= !LIST_PUSH(d->identities->arena, &d->identities->description, word);
}

static void add_symbol(Describer *d, Sym sym) {
    const SymEntry *entry = sym_entry(&d->g->symbols, sym);
    int64_t real_bits;
    memcpy(&real_bits, &entry->constant.real, sizeof real_bits);
    bool is_constant = entry->op == SYM_CONSTANT;
    add(d, is_constant ? -1 : (int64_t)sym);
    add(d, is_constant ? entry->constant.integer : 0);
    add(d, is_constant ? real_bits : 0);
}

static void add_steps(Describer *d, Expression expression) {
    for (const Step *step = expression.steps; expression.count--; step++) {
        add(d, step->op << 1 | step->is_float);
        add_symbol(d, step->is_wide);
        add(d, step->arguments[0] << 16 | step->arguments[1] << 8 | step->arguments[2]);
        if (step->op == OP_SCALAR) add_symbol(d, step->scalar);
    }
}

/* False for the primitives that masks and weights are seldom made of. */
static bool add_attributes(Describer *d, const Node *node) {
    switch (node->primitive) {
    case PRIM_CONSTANT:
        add(d, node->constant.dtype);
        add(d, (int64_t)node->constant.range.file);
        add(d, (int64_t)node->constant.range.offset);
        return true;
    case PRIM_PERMUTE:
        for (int i = 0; i < node->shape.rank; i++)
            add(d, node->order[i]);
        return true;
    case PRIM_SLICE:
        add(d, node->slice.axis);
        add(d, node->slice.step);
        add_symbol(d, node->slice.start);
        return true;
    case PRIM_REDUCE:
        add(d, node->reduce.axes);
        add(d, node->reduce.op);
        return true;
    case PRIM_MAP: add_steps(d, node->expression); return true;
    case PRIM_CONCAT:
    case PRIM_GATHER: add(d, node->axis); return true;
    case PRIM_IOTA:
    case PRIM_RESHAPE:
    case PRIM_EXPAND:
    case PRIM_SPANS: return true;
    default: return false;
    }
}

static bool identify(Identities *identities, const Graph *g, const Node *node, uint32_t *numbers) {
    Describer d = {identities, g};
    identities->description.count = 0;
    add(&d, node->primitive << 8 | node->dtype);
    add_symbol(&d, node->is_wide);
    add(&d, node->input_count << 8 | node->shape.rank);
    for (int i = 0; i < node->shape.rank; i++)
        add_symbol(&d, node->shape.dims[i]);
    for (int i = 0; i < node->input_count; i++)
        add(&d, numbers[node->inputs[i]->id]);
    bool is_described = add_attributes(&d, node);
    TRY(!d.failed);

    const int64_t *words = identities->description.items;
    size_t size = identities->description.count * sizeof *words;
    const uint32_t *known =
        is_described ? table_get(&identities->by_description, words, size) : NULL;
    uint32_t *number = &numbers[node->id];
    *number = known ? *known : ++identities->count;
    return known || !is_described ||
           table_put(identities->arena, &identities->by_description, words, size, number);
}

const uint32_t *identify_nodes(Identities *identities, const Graph *g,
                               bool (*is_wanted)(const Graph *g, const Node *node)) {
    uint32_t *numbers = ARENA_NEW(identities->arena, uint32_t, g->nodes.count);
    for (size_t i = g->nodes.count; numbers && i-- > 0;) {
        const Node *node = g->nodes.items[i];
        numbers[i] |= is_wanted(g, node);
        for (int k = 0; numbers[i] && k < node->input_count; k++)
            numbers[node->inputs[k]->id] = 1;
    }
    for (size_t i = 0; numbers && i < g->nodes.count; i++)
        if (numbers[i] && !identify(identities, g, g->nodes.items[i], numbers)) return NULL;
    return numbers;
}
