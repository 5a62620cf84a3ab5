/* Whether an output can be skipped. What a run then skips is worked out from its own commands, in
 * plan/selection.c, so no proof can make it drop something that is needed. */
#include "runtime/certificate.h"

/* The node whose storage this one views. `*is_whole` says if it shows all of that, once each. */
static const Node *viewed_by(const Node *node, bool *is_whole) {
    *is_whole = true;
    for (; primitive_is_view(node->primitive); node = node->inputs[0])
        *is_whole &= node->primitive == PRIM_RESHAPE || node->primitive == PRIM_PERMUTE;
    return node;
}

/* How the outputs and states of a method bear on one node. */
typedef struct Claims {
    uint32_t listed;
    uint32_t views;
    uint32_t whole_views;
    bool is_state;
} Claims;

static bool is_one_delegate_call(const PteMethod *method) {
    uint32_t calls = 0;
    for (uint32_t i = 0; i < method->instruction_count; i++) {
        if (marks_assertion(&method->instructions[i])) continue;
        if (method->instructions[i].kind != INSTRUCTION_DELEGATE) return false;
        calls++;
    }
    return calls == 1;
}

static const char *find_refusal(bool is_one_call, const Node *node, const Claims *claims) {
    if (!is_one_call)
        return "the method is not a single delegate call with no portable instruction";
    if (claims[node->id].listed > 1) return "it is listed more than once";

    bool is_whole;
    const Node *base = viewed_by(node, &is_whole);
    const Claims *on_base = &claims[base->id];
    if (base->primitive == PRIM_INPUT) return "it is an input, or a view of one";
    if (base->primitive == PRIM_STATE || on_base->is_state) return "it is state, or a view of it";
    if (on_base->views > 1 && on_base->whole_views)
        return "it and another output are views of the same tensor";
    return node->uses > 1 ? "it is not a leaf: another operator reads it" : NULL;
}

const char **find_strict_refusals(const PteMethod *method, const Graph *g, Arena *arena) {
    const char **refusals = ARENA_NEW(arena, const char *, g->outputs.count);
    Claims *claims = ARENA_NEW(g->arena, Claims, g->nodes.count);
    if (!refusals || !claims) return NULL;

    bool is_one_call = is_one_delegate_call(method);
    bool is_whole;
    for (size_t i = 0; i < g->states.count; i++)
        claims[viewed_by(g->states.items[i].after, &is_whole)->id].is_state = true;
    for (size_t i = 0; i < g->outputs.count; i++) {
        const Node *node = g->outputs.items[i].node;
        if (!node) continue;
        Claims *on_base = &claims[viewed_by(node, &is_whole)->id];
        claims[node->id].listed++;
        on_base->views++;
        on_base->whole_views += is_whole;
    }
    for (size_t i = 0; i < g->outputs.count; i++)
        if (g->outputs.items[i].node)
            refusals[i] = find_refusal(is_one_call, g->outputs.items[i].node, claims);
    return refusals;
}

bool prove(const pteron_program *program, uint32_t method, size_t output, pteron_proof proof,
           Error *error) {
    const pteron_method_info *info = &program->methods[method];
    if (proof != PTERON_PROOF_STRICT && proof != PTERON_PROOF_LIVENESS)
        return FAIL(error, ARGUMENT, "there is no such proof; choose strict or liveness");
    if (output >= info->output_count)
        return FAIL(error, ARGUMENT,
                    "output %zu is out of range: method '%s' has %zu; count from 0", output,
                    info->name, info->output_count);
    if (info->outputs[output].kind != PTERON_VALUE_TENSOR)
        return FAIL(error, ARGUMENT,
                    "output %zu is not a tensor, so it costs nothing; just ignore it", output);
    const char *refusal =
        proof == PTERON_PROOF_STRICT ? program->strict_refusals[method][output] : NULL;
    return !refusal ||
           FAIL(error, ARGUMENT,
                "the strict proof does not hold for output %zu: %s; ask for the liveness proof",
                output, refusal);
}
