/* A call of an XNNPACK delegate: its blob's nodes join the caller's graph. */
#include "format/xnnpack.h"
#include "import/import.h"
#include "import/operators.h"
#include "import/xnnpack_values.h"

static bool has_sizes(const FileTensor *inner, const FileTensor *outer, const int *order) {
    for (int i = 0; i < inner->rank; i++)
        if (inner->sizes[i] != outer->sizes[order[i]]) return false;
    return true;
}

/* A blob sees a tensor's axes as they lie in memory. But where sizes of 1 make a tensor both
 * contiguous and channels last, the exporter can have taken it for contiguous. */
static const int *order_in_blob(const FileTensor *inner, const FileTensor *outer) {
    static const int UNCHANGED[MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    bool is_contiguous =
        has_sizes(inner, outer, UNCHANGED) && !has_sizes(inner, outer, outer->order);
    return is_contiguous ? UNCHANGED : outer->order;
}

static void pass_in(Frame *frame, int32_t to, Frame *caller, int32_t from) {
    Graph *g = frame->g;
    const int *order = order_in_blob(frame_declared(frame, to), frame_declared(caller, from));
    Node *x = build_permute(g, frame_tensor(caller, from), order);
    frame_set_tensor(frame, to, build_at_least_1d(g, x));
}

static void pass_out(Frame *caller, int32_t to, Frame *frame, int32_t from) {
    Graph *g = frame->g;
    const FileTensor *outer = frame_declared(caller, to);
    const int *order = order_in_blob(frame_declared(frame, from), outer);
    Node *x = dtype_is_float(outer->dtype) ? real_value(frame, from) : stored_value(frame, from);
    x = outer->rank ? build_unpermute(g, build_at_least_1d(g, x), order)
                    : build_reshape(g, x, (Shape){0});
    frame_set_tensor(caller, to, x);
}

bool import_xnnpack_call(Frame *caller, uint32_t index, const Instruction *instruction) {
    Graph *g = caller->g;
    XnnpackBlob blob;
    TRY(xnnpack_decode(caller->pte, instruction->delegate->blob, g->arena, &blob, g->error));
    Frame frame;
    TRY(frame_init(&frame, g, caller->pte, blob.values));

    const int32_t *arguments = instruction->arguments.items;
    for (size_t i = 0; i < blob.ports.count; i++) {
        XnnpackPort port = blob.ports.items[i];
        if (port.argument >= instruction->arguments.count)
            return FAIL_DAMAGED(g->error, "an XNNPACK delegate is called with too few arguments");
        if (!port.is_output) pass_in(&frame, port.value, caller, arguments[port.argument]);
    }
    TRY(graph_ok(g));
    for (uint32_t i = 0; i < blob.node_count; i++)
        TRY(import_operator(&frame, (Origin){blob.nodes[i].name, index, i},
                            blob.nodes[i].arguments));
    for (size_t i = 0; i < blob.ports.count; i++) {
        XnnpackPort port = blob.ports.items[i];
        if (port.is_output) pass_out(caller, arguments[port.argument], &frame, port.value);
    }
    return graph_ok(g);
}
