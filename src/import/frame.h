/* What each value of a method or blob holds, as its instructions are imported one by one. */
#pragma once

#include "format/pte.h"
#include "graph/build.h"

typedef struct Slot {
    Node *node;
    Sym number;
    bool is_written;
    bool was_read;
    bool is_withheld; /* if it has no node, its operator did not compute it */
} Slot;

/* What a slot held before a branch changed it. */
typedef struct Change {
    int32_t value; /* -1 for the slot of an address */
    Slot *slot;
    Slot before;
} Change;

typedef struct StateSlot {
    int32_t value;
    uint32_t state;
} StateSlot;

typedef struct OpenLoop OpenLoop;

typedef struct Frame {
    Graph *g;
    const Pte *pte;
    FileValues values;
    Slot *slots;
    Table addresses; /* of the exporter's memory plan */
    Table operators; /* by name: those that were looked up */
    LIST(StateSlot) states;
    OpenLoop *open_loop; /* the innermost while_loop */
    int open_branches;
    LIST(Change) changes; /* in those, oldest first */
    bool hides_int64;     /* an int32 result of the present call may be int64 in the model */
} Frame;

bool frame_init(Frame *frame, Graph *g, const Pte *pte, FileValues values);

/* A value of the wrong kind, or one that nothing has written, fails the graph. */
const FileTensor *frame_declared(Frame *frame, int32_t value);
/* The type to compute it in, which is the declared one unless that may hide an int64. */
DType frame_dtype(Frame *frame, int32_t value);
Node *frame_tensor(Frame *frame, int32_t value);
Sym frame_number(Frame *frame, int32_t value);
/* A loop's variable, which starts as this tensor. */
Node *frame_variable(Frame *frame, int32_t value);
/* Whether a tensor is a number that the file holds, which frame_number then gives with no read. */
bool frame_is_scalar_constant(Frame *frame, int32_t value);
/* Reads a small piece of a constant, which counts against the limit on work. */
bool frame_read(Frame *frame, FileRange range, void *into);
Sym literal_number(Graph *g, const FileValue *value);

void frame_set_tensor(Frame *frame, int32_t value, Node *node);
void frame_set_number(Frame *frame, int32_t value, Sym number);
/* Gives `to` whatever `from` holds. */
void frame_copy(Frame *to_frame, int32_t to, Frame *from_frame, int32_t from);

/* Takes back the newest change, and returns the value that it was made to, or -1. */
int32_t frame_undo(Frame *frame, Slot *out_undone);

/* Makes a tensor state that starts as `initial`, which lies in row-major order. */
void frame_set_state(Frame *frame, int32_t value, const FileTensor *initial);
/* For a tensor that is about to be updated in place: if it is a constant, it becomes state. */
Node *frame_mutable_tensor(Frame *frame, int32_t value);
/* Makes the last value of each state the one that the next run starts from. */
void frame_finish(Frame *frame);
/* Ends a branch. States from `first_state` on keep their values unless it runs. */
void leave_guard(Graph *g, Sym outer_guard, size_t first_state);
/* Whether nothing has written a tensor yet, and no other method can read it. */
bool frame_is_blank(Frame *frame, int32_t value);

Shape declared_shape(Graph *g, const FileTensor *tensor);
Sym declared_width(Graph *g, const FileTensor *tensor);
