/* Two nodes are related if their chains meet. Those that meet at one identifier are a family: one
 * node of the ancestor and the pieces that it was decomposed into or, if the ancestor was itself
 * decomposed apart from the export, the pieces on both sides. */
#include "debug/ancestry.h"

#include <string.h>

#include "base/numbers.h"
#include "base/table.h"
#include "debug/steps.h"

enum { MAX_LISTED_NODES = 40 };

/* What is known of an identifier. Nodes are numbered from 1 here, so that 0 is none. */
typedef struct Family {
    uint32_t handle;        /* of the edge nodes that descend from it */
    uint32_t owner;         /* the node of the ancestor that it stands for */
    LIST(uint32_t) members; /* the nodes of the ancestor that meet the edge graph here */
    bool has_partner;
} Family;

typedef struct Tracer {
    const FxGraph *edge;
    const FxGraph *ancestor;
    Arena *arena;
    Ancestry *ancestry;
    Family *families;   /* by identifier */
    Family **family_of; /* by edge node; NULL if it has none */
    Table matched;      /* the handles that reached the ancestor */
} Tracer;

static void spread_handles(Tracer *t) {
    for (uint32_t i = 0; i < t->edge->nodes.count; i++) {
        const FxNode *node = &t->edge->nodes.items[i];
        for (uint32_t k = 0; k < node->chain.count; k++) {
            Family *family = &t->families[node->chain.items[k]];
            if (!family->handle) family->handle = node->info.handle;
        }
    }
}

static bool collect_handles(Tracer *t) {
    for (uint32_t i = 0; i < t->ancestor->nodes.count; i++) {
        Numbers chain = t->ancestor->nodes.items[i].chain;
        t->families[chain.items[0]].owner = i + 1;
        for (uint32_t k = 0; k < chain.count && !t->ancestry->handles[i]; k++) {
            Family *family = &t->families[chain.items[k]];
            if (!family->handle) continue;
            t->ancestry->handles[i] = family->handle;
            TRY(LIST_PUSH(t->arena, &family->members, i + 1) &&
                table_put(t->arena, &t->matched, &family->handle, sizeof family->handle, t));
        }
    }
    return true;
}

static const FxNode *member(const Tracer *t, uint32_t number) {
    return &t->ancestor->nodes.items[number - 1];
}

static Family *find_family(const Tracer *t, const FxNode *node) {
    for (uint32_t k = 0; k < node->chain.count; k++) {
        Family *family = &t->families[node->chain.items[k]];
        if (!family->members.count) continue;
        /* A quantizer claims to descend from the node whose result it takes. */
        bool is_pretender = node->role == ROLE_QUANTIZATION &&
                            member(t, family->members.items[0])->role != ROLE_QUANTIZATION;
        return is_pretender ? NULL : family;
    }
    return NULL;
}

static bool find_relatives(Tracer *t, uint32_t index) {
    const FxNode *node = &t->edge->nodes.items[index];
    Descent *descent = &t->ancestry->descents[index];
    const Family *family = t->family_of[index] = find_family(t, node);
    if (!family) {
        /* The exporter adds a copy for each input that the model changes. */
        bool writes_back = strstr(node->info.target, "aten.copy");
        descent->is_inserted =
            node->role == ROLE_QUANTIZATION || node->results.count == 0 || writes_back;
        return true;
    }
    for (size_t i = 0; i < family->members.count; i++)
        TRY(LIST_PUSH(t->arena, &descent->nodes, family->members.items[i] - 1));
    for (uint32_t i = 0; i < node->absorbed.count; i++) {
        uint32_t owner = t->families[node->absorbed.items[i]].owner;
        if (owner) TRY(LIST_PUSH(t->arena, &descent->nodes, owner - 1));
    }
    return true;
}

static bool require_matches(const Tracer *t, Error *error) {
    size_t count = 0;
    for (uint32_t i = 0; i < t->edge->nodes.count; i++) {
        const pteron_graph_node *node = &t->edge->nodes.items[i].info;
        if (t->ancestry->descents[i].is_inserted ||
            table_get(&t->matched, &node->handle, sizeof node->handle))
            continue;
        error_set(error, PTERON_ERROR_ARGUMENT,
                  "the graph '%s' is no ancestor of the program, since nothing in it matches:",
                  t->ancestor->name);
        if (count++ < MAX_LISTED_NODES)
            error_append(error, "%s %.64s", count > 1 ? "," : "", node->name);
    }
    if (count > MAX_LISTED_NODES) error_append(error, ", and %zu more", count - MAX_LISTED_NODES);
    if (count) error_append(error, "; record a graph that the program was lowered from");
    return count == 0;
}

static bool same_types(const FxNode *a, const FxNode *b) {
    ONLY_IF(a->results.count && a->results.count == b->results.count);
    for (uint32_t i = 0; i < a->results.count; i++)
        ONLY_IF(strcmp(a->results.items[i], b->results.items[i]) == 0);
    return true;
}

static uint32_t last_relative(const Descent *descent) {
    uint32_t last = 0;
    for (size_t i = 0; i < descent->nodes.count; i++)
        last = MAX(last, descent->nodes.items[i]);
    return last + 1;
}

/* Descent is not equality: of silu's sigmoid and mul, only the mul has silu's result. */
static bool pair_final_results(Tracer *t) {
    bool *feeds_family = ARENA_NEW(t->arena, bool, t->edge->nodes.count);
    TRY(feeds_family);
    for (uint32_t i = t->edge->nodes.count; i-- > 0;) {
        const FxNode *node = &t->edge->nodes.items[i];
        Family *family = t->family_of[i];
        if (!family || !node->results.count) continue;
        for (uint32_t k = 0; k < node->inputs.count; k++)
            feeds_family[node->inputs.items[k]] |= t->family_of[node->inputs.items[k]] == family;

        Descent *descent = &t->ancestry->descents[i];
        uint32_t last = last_relative(descent);
        if (!feeds_family[i] && !family->has_partner && same_types(node, member(t, last))) {
            descent->partner = (Partner){last};
            family->has_partner = true;
        } else if (node->item && node->inputs.count &&
                   t->family_of[node->inputs.items[0]] == family &&
                   same_types(&t->edge->nodes.items[node->inputs.items[0]], member(t, last))) {
            descent->partner = (Partner){last, node->item - 1};
        }
    }
    return true;
}

/* Both sides of a reshape can be compared with whatever either can. Since quantization is to keep
 * a value, so can a float that has been through it. */
static void share_partners(Tracer *t) {
    const FxNode *nodes = t->edge->nodes.items;
    Descent *descents = t->ancestry->descents;
    for (uint32_t i = t->edge->nodes.count; i-- > 0;) {
        if (nodes[i].role != ROLE_RESHAPE || !nodes[i].inputs.count) continue;
        Partner *before = &descents[nodes[i].inputs.items[0]].partner;
        if (!before->node) *before = descents[i].partner;
    }
    for (uint32_t i = 0; i < t->edge->nodes.count; i++) {
        if (descents[i].partner.node || !nodes[i].inputs.count) continue;
        uint32_t input = nodes[i].inputs.items[0];
        const FxNode *quantizer = &nodes[input];
        if (nodes[i].role == ROLE_RESHAPE)
            descents[i].partner = descents[input].partner;
        else if (descents[i].is_inserted && descents[input].is_inserted &&
                 quantizer->inputs.count &&
                 same_types(&nodes[i], &nodes[quantizer->inputs.items[0]]))
            descents[i].partner = descents[quantizer->inputs.items[0]].partner;
    }
}

bool ancestry_trace(const FxGraph *edge, const FxGraph *ancestor, uint32_t identifier_count,
                    Arena *arena, Ancestry *out_ancestry, Error *error) {
    *out_ancestry = (Ancestry){ARENA_NEW(arena, uint32_t, ancestor->nodes.count),
                               ARENA_NEW(arena, Descent, edge->nodes.count)};
    Tracer t = {edge,
                ancestor,
                arena,
                out_ancestry,
                ARENA_NEW(arena, Family, identifier_count),
                ARENA_NEW(arena, Family *, edge->nodes.count)};
    TRY(out_ancestry->handles && out_ancestry->descents && t.families && t.family_of);
    spread_handles(&t);
    TRY(collect_handles(&t));
    for (uint32_t i = 0; i < edge->nodes.count; i++)
        TRY(find_relatives(&t, i));
    TRY(require_matches(&t, error) && pair_final_results(&t));
    share_partners(&t);
    return pair_steps(edge, out_ancestry->descents, arena);
}
