/* One method's lineage, traced to one graph. */
#pragma once

#include "base/table.h"
#include "debug/ancestry.h"

struct pteron_lineage {
    Arena arena;
    pteron_lineage_info info;
    LineageFile file;
    const RecordedMethod *method;
    const FxGraph *graph;
    Ancestry ancestry;
    Table operators; /* from a pteron_operator_id to one of the info's */
};

/* Gives NULL if the subject asks for no lineage and none lies beside the program. `fingerprint` is
 * that of the graph to prefer, or NULL. */
bool lineage_open_if_any(pteron_program *program, const pteron_subject *subject,
                         const char *fingerprint, pteron_lineage **out_lineage, Error *error);
bool lineage_fail_absent(const pteron_program *program, Error *error);

/* What a result of an operator can be compared with. */
Partner lineage_partner(const pteron_lineage *lineage, pteron_operator_id id, uint32_t result);
/* Whether the operator keeps the channels of its results last, where the model has them second. */
bool lineage_is_channels_last(const pteron_lineage *lineage, pteron_operator_id id);

/* Gathers provenance, with each node and line once. A zeroed one is empty. */
typedef struct Citations {
    LIST(const pteron_graph_node *) nodes;
    LIST(const pteron_source_line *) lines;
} Citations;

bool citations_add(Citations *citations, const pteron_provenance *provenance, Arena *arena);

static inline pteron_provenance citations_provenance(const Citations *citations) {
    return (pteron_provenance){citations->nodes.items, citations->nodes.count,
                               citations->lines.items, citations->lines.count};
}
