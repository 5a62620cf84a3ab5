#include <string.h>

#include "plan/plan.h"

/* For each node, whether a kept output, a state or the host depends on it. */
static bool *find_needed_nodes(const Graph *g, Discard discard, Arena *scratch) {
    bool *is_needed = ARENA_NEW(scratch, bool, g->nodes.count);
    if (!is_needed) return NULL;
    for (size_t i = 0; i < g->outputs.count; i++)
        if (g->outputs.items[i].node && !discards(discard, i))
            is_needed[g->outputs.items[i].node->id] = true;
    for (size_t i = 0; i < g->states.count; i++)
        is_needed[g->states.items[i].after->id] = true;
    for (size_t i = g->nodes.count; i-- > 0;) {
        const Node *node = g->nodes.items[i];
        is_needed[i] |= primitive_is_root(node->primitive);
        for (int k = 0; is_needed[i] && k < node->input_count; k++)
            is_needed[node->inputs[k]->id] = true;
    }
    return is_needed;
}

/* What outlives the stage is needed, unless it serves only the skipped output. */
static bool mark_roots(Plan *plan, const Graph *g, Discard discard) {
    for (size_t i = 0; i < plan->storages.count; i++) {
        Storage *storage = plan->storages.items[i];
        storage->is_needed = !storage->is_temporary || storage->is_asserted;
    }
    plan->status->is_needed = false;
    for (size_t i = 0; i < plan->downloads.count; i++) {
        const Transfer *download = &plan->downloads.items[i];
        download->storage->is_needed =
            download->node->primitive == PRIM_READ || !discards(discard, download->output);
    }
    if (!discard.is_active || discard.is_strict || plan->carries.count == 0) return true;

    Arena scratch = {0};
    const bool *is_needed = find_needed_nodes(g, discard, &scratch);
    for (size_t i = 0; is_needed && i < plan->carries.count; i++)
        plan->carries.items[i].storage->is_needed = is_needed[plan->carries.items[i].node->id];
    bool marked = is_needed != NULL;
    arena_free(&scratch);
    return marked;
}

static bool share_an_origin(Origins a, Origins b) {
    for (uint32_t i = 0; i < a.count; i++)
        for (uint32_t k = 0; k < b.count; k++)
            if (a.items[i] == b.items[k]) return true;
    return false;
}

static bool is_kept(const Dispatch *dispatch, const Graph *g, Discard discard) {
    if (!discard.is_active) return true;
    for (int k = 0; k < dispatch->binding_count; k++)
        if ((dispatch->writable >> k & 1U) && dispatch->bindings[k]->is_needed) return true;
    return discard.is_strict &&
           !share_an_origin(dispatch->origins, g->outputs.items[discard.output].node->origins);
}

/* From the last dispatch back, since what a kept one reads is needed in turn. */
static void choose(Plan *plan, const Graph *g, Selection *selection) {
    size_t first = plan->count;
    for (size_t i = plan->count; i-- > 0;) {
        const Dispatch *dispatch = &plan->dispatches[i];
        if (!is_kept(dispatch, g, selection->discard)) continue;
        selection->indices[--first] = (uint32_t)i;
        selection->work += dispatch->work;
        for (int k = 0; k < dispatch->binding_count; k++) {
            dispatch->bindings[k]->is_needed |= !(dispatch->writable >> k & 1U);
            selection->reports_status |= dispatch->bindings[k] == plan->status;
        }
    }
    selection->count = plan->count - first;
    for (size_t i = 0; i < selection->count; i++) {
        selection->indices[i] = selection->indices[first + i];
        selection->commands[i] = plan->commands[selection->indices[i]];
    }
}

void selection_forget(Selection *selection, Gpu *gpu) {
    gpu_recording_release(gpu, selection->recording);
    *selection = (Selection){.commands = selection->commands, .indices = selection->indices};
}

Selection *plan_select(Plan *plan, const Graph *graph, Gpu *gpu, Discard discard) {
    Selection *selection = &plan->selections[discard.is_active];
    if (selection->generation == plan->generation && selection->discard.output == discard.output &&
        selection->discard.is_strict == discard.is_strict)
        return selection;

    selection_forget(selection, gpu);
    if (!selection->commands)
        selection->commands = ARENA_NEW(&plan->arena, GpuDispatch, plan->count);
    if (!selection->indices) selection->indices = ARENA_NEW(&plan->arena, uint32_t, plan->count);
    if (!selection->commands || !selection->indices || !mark_roots(plan, graph, discard))
        return NULL;
    selection->discard = discard;
    selection->generation = plan->generation;
    choose(plan, graph, selection);
    return selection;
}
