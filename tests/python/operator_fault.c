/* Linked with --wrap, this spoils the results of the row that $PTERON_SPOILT_ROW names. */
#include <stdlib.h>
#include <string.h>

#include "import/operators.h"

/* NOLINTBEGIN(misc-use-internal-linkage): the linker and ctypes reach these */
int spoilt_results;

void __real_frame_set_tensor(Frame *frame, int32_t value, Node *node);
void __real_frame_set_number(Frame *frame, int32_t value, Sym number);

static bool spoils(const Graph *g) {
    const char *name = getenv("PTERON_SPOILT_ROW");
    ONLY_IF(name && g->origins.count);
    const Operator *row = find_operator(g->origins.items[g->origins.count - 1].name);
    ONLY_IF(row && strcmp(row->name, name) == 0);
    spoilt_results++;
    return true;
}

void __wrap_frame_set_tensor(Frame *frame, int32_t value, Node *node) {
    Graph *g = frame->g;
    if (spoils(g))
        node = build_binary(g, node_is_float(node) ? OP_ADD : OP_XOR, node, build_integer(g, 1));
    __real_frame_set_tensor(frame, value, node);
}

void __wrap_frame_set_number(Frame *frame, int32_t value, Sym number) {
    Graph *g = frame->g;
    __real_frame_set_number(frame, value, spoils(g) ? sym_not(g, number) : number);
}
/* NOLINTEND(misc-use-internal-linkage) */
