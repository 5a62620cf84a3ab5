/* Proof that submitted work ran to its end.
 *
 * A system can kill a command buffer and still report it done, and what is then read back is the
 * last run's results. So each submit ends by marking a receipt at the start of the results buffer,
 * and the copy that brings the receipt back is the last command of all. Where the driver is known
 * to report such a kill, a receipt holds only the status. */
#pragma once

#include "gpu/gpu.h"
#include "graph/graph.h"

enum { RECEIPT_MARKS = 30 };

typedef struct Receipt {
    uint32_t status; /* 0, or the fault_word of an operator that failed */
    uint32_t number;
    uint32_t marks[RECEIPT_MARKS];
} Receipt;

/* A readback starts with its own receipt, and can bring that of the work before it. */
enum { RECEIPTS_BYTES = 2 * sizeof(Receipt) };

/* What a receipt must show. */
typedef struct Tally {
    const Graph *graph; /* in which a fault would lie; NULL if no receipt is open */
    uint32_t number;
    uint32_t marks;
    uint32_t submits; /* that it covers */
    uint64_t work;    /* of those */
} Tally;

/* A receipt that was closed in the middle of some work, on its way back by itself. */
typedef struct SentReceipt {
    Tally tally;
    GpuBuffer *readback;
    GpuRead read;
} SentReceipt;

typedef struct Workspace Workspace;

/* Does nothing but change the graph if one is open, as after a run that did not wait. */
void receipt_open(Workspace *workspace, const Graph *graph);
/* The copy with which a submit ends, if it needs one. There is room for RECEIPT_MARKS of them. */
bool receipt_mark(Workspace *workspace, GpuCopy *out_copy);
Tally receipt_close(Workspace *workspace);
/* For work that failed, and may have left a status. */
void receipt_void(Workspace *workspace);
/* Fails if some work did not run, or an operator reported a fault. */
bool receipt_check(const Tally *tally, const uint8_t *bytes, Error *error);
/* The same for one that starts a finished read, which this ends. */
bool receipt_check_read(const Tally *tally, Gpu *gpu, GpuRead *read, Error *error);

/* Closes the open receipt, and submits its copy to the host after these commands. */
bool receipt_send(Workspace *workspace, GpuCommands commands, Error *error);
/* Waits for those that were sent, and checks them. Resumable. */
bool receipts_collect(Workspace *workspace, Error *error);
