#include "debug/steps.h"

#include <stdio.h>
#include <string.h>

#include "base/table.h"

enum { MAX_KIND = 64 };

/* The steps of one kind in one node. It has no padding, so that its bytes are a key. */
typedef struct Series {
    uint32_t node;
    char kind[MAX_KIND];
} Series;

typedef struct Tally {
    Series series;
    uint32_t count;
    uint32_t named;
} Tally;

static void cut_suffix(char *text, const char *suffix) {
    size_t length = strlen(text);
    size_t cut = strlen(suffix);
    if (length > cut && strcmp(text + length - cut, suffix) == 0)
        memset(text + length - cut, 0, cut);
}

/* "aten.permute_copy.default" is of the kind "permute", as it is before the edge graph. */
static bool find_series(const FxNode *node, const Descent *descent, Series *out_series) {
    const char *name = strchr(node->info.target, '.');
    ONLY_IF(name && node->role == ROLE_COMPUTE && node->results.count && descent->nodes.count == 1);
    size_t length = strcspn(++name, ".");
    ONLY_IF(length < MAX_KIND);
    *out_series = (Series){descent->nodes.items[0]};
    memcpy(out_series->kind, name, length);
    cut_suffix(out_series->kind, "_copy");
    cut_suffix(out_series->kind, "_dim_order");
    return true;
}

static bool count_steps(const FxGraph *edge, const Descent *descents, Arena *arena,
                        Tally **out_tallies) {
    Table by_series = {0};
    for (uint32_t i = 0; i < edge->nodes.count; i++) {
        Series series;
        if (!find_series(&edge->nodes.items[i], &descents[i], &series)) continue;
        Tally *tally = table_get(&by_series, &series, sizeof series);
        if (!tally) {
            TRY(tally = arena_copy(arena, &(Tally){series}, sizeof *tally));
            TRY(table_put(arena, &by_series, &tally->series, sizeof series, tally));
        }
        tally->count++;
        out_tallies[i] = tally;
    }
    return true;
}

static bool name_step(Tally *tally, Arena *arena, Partner *partner) {
    tally->named++;
    if (partner->node) return true;
    char name[2 * MAX_KIND];
    snprintf(name, sizeof name, "%s %u of %u", tally->series.kind, tally->named, tally->count);
    *partner = (Partner){tally->series.node + 1, 0, arena_string(arena, name)};
    return partner->step;
}

bool pair_steps(const FxGraph *edge, Descent *descents, Arena *arena) {
    Tally **tallies = ARENA_NEW(arena, Tally *, edge->nodes.count);
    TRY(tallies && count_steps(edge, descents, arena, tallies));
    for (uint32_t i = 0; i < edge->nodes.count; i++) {
        const FxNode *node = &edge->nodes.items[i];
        Partner *partner = &descents[i].partner;
        if (tallies[i]) TRY(name_step(tallies[i], arena, partner));
        if (partner->node || !node->inputs.count) continue;
        Partner before = descents[node->inputs.items[0]].partner;
        if (!before.step) continue;
        if (node->item) before.result = node->item - 1;
        if (node->item || node->role == ROLE_RESHAPE) *partner = before;
    }
    return true;
}
