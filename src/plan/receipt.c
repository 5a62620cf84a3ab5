#include "plan/receipt.h"

#include <string.h>

#include "plan/workspace.h"

void receipt_open(Workspace *workspace, const Graph *graph) {
    Tally *tally = &workspace->tally;
    if (!tally->graph) {
        *tally = (Tally){.number = workspace->trusts_submits ? 0 : tally->number + 1};
        if (!workspace->trusts_submits || workspace->has_stale_status)
            gpu_buffer_write(workspace->gpu, workspace->results->handle, 0,
                             &(Receipt){.number = tally->number}, sizeof(Receipt));
        workspace->has_stale_status = false;
    }
    tally->graph = graph;
}

bool receipt_mark(Workspace *workspace, GpuCopy *out_copy) {
    workspace->tally.submits++;
    if (workspace->trusts_submits) return false;
    uint64_t offset = offsetof(Receipt, marks) + sizeof(uint32_t) * workspace->tally.marks++;
    *out_copy =
        (GpuCopy){workspace->one->handle, workspace->results->handle, 0, offset, sizeof(uint32_t)};
    return true;
}

static void forget_sent(Workspace *workspace) {
    for (size_t i = 0; i < workspace->sent_count; i++)
        gpu_read_end(workspace->gpu, &workspace->sent.items[i]->read);
    workspace->sent_count = 0;
}

void receipt_void(Workspace *workspace) {
    forget_sent(workspace);
    receipt_close(workspace);
    workspace->has_stale_status = true;
}

Tally receipt_close(Workspace *workspace) {
    Tally tally = workspace->tally;
    workspace->tally.graph = NULL;
    return tally;
}

static bool fail_with_fault(uint32_t status, const Graph *graph, Error *error) {
    static const char *const FAULTS[FAULT_COUNT] = {
        "the GPU left a status that means nothing; report this as a bug in Pteron",
        [FAULT_INDEX] = "an index is out of range; pass indices within the tensor that they index",
        [FAULT_OVERFLOW] = (BEYOND_32_BITS),
        [FAULT_ZERO_DIVISOR] = "an integer is divided by zero; pass divisors that are not zero",
        [FAULT_SINGULAR] =
            "a matrix is singular, or not positive-definite; pass one that is regular",
        [FAULT_NOT_FINITE] = "an input holds NaN or an infinity; pass finite numbers",
        [FAULT_DISTRIBUTION] =
            ("a probability or a rate is negative, too large or NaN, or a row or a range is "
             "empty; pass a valid distribution"),
        [FAULT_LENGTHS] = ("a length or a count is negative, or they do not add up to the size; "
                           "pass ones that do"),
        [FAULT_ASSERTION] = ASSERTION_FAILED,
    };
    error_set(error, PTERON_ERROR_ARGUMENT, "%s", FAULTS[status % FAULT_COUNT]);
    uint32_t origin = status / FAULT_COUNT - 1;
    graph_blame(graph, (Origins){&origin, origin < graph->origins.count}, error);
    return false;
}

bool receipt_check(const Tally *tally, const uint8_t *bytes, Error *error) {
    Receipt receipt;
    memcpy(&receipt, bytes, sizeof receipt);
    bool is_whole = receipt.number == tally->number;
    for (uint32_t i = 0; i < tally->marks; i++)
        is_whole &= receipt.marks[i] == 1;
    if (!is_whole)
        return FAIL(error, DEVICE,
                    "the system stopped the GPU before its work was done; close other programs "
                    "that use the GPU, and open the device again");
    return receipt.status == 0 || fail_with_fault(receipt.status, tally->graph, error);
}

bool receipt_check_read(const Tally *tally, Gpu *gpu, GpuRead *read, Error *error) {
    const uint8_t *bytes = gpu_read_bytes(gpu, read, error);
    bool is_proven = bytes && receipt_check(tally, bytes, error);
    gpu_read_end(gpu, read);
    return is_proven;
}

static SentReceipt *find_unused(Workspace *workspace, Error *error) {
    Gpu *gpu = workspace->gpu;
    if (workspace->sent_count == workspace->sent.count) {
        SentReceipt *more = ARENA_NEW(&workspace->arena, SentReceipt, 1);
        if (!more || !LIST_PUSH(&workspace->arena, &workspace->sent, more)) return NULL;
    }
    SentReceipt *sent = workspace->sent.items[workspace->sent_count];
    if (sent->readback && gpu_buffer_is_valid(gpu, sent->readback)) return sent;
    workspace->allocations++;
    gpu_buffer_release(gpu, sent->readback);
    sent->readback = gpu_buffer_create(gpu, GPU_READBACK, sizeof(Receipt), error);
    return sent->readback ? sent : NULL;
}

bool receipt_send(Workspace *workspace, GpuCommands commands, Error *error) {
    SentReceipt *sent = find_unused(workspace, error);
    TRY(sent);
    GpuCopy copy = {workspace->results->handle, sent->readback, .size = sizeof(Receipt)};
    commands.after = (GpuCopies){&copy, 1};
    TRY(gpu_submit(workspace->gpu, &commands, error));
    sent->tally = receipt_close(workspace);
    gpu_read_start(workspace->gpu, sent->readback, sizeof(Receipt), &sent->read);
    workspace->sent_count++;
    return true;
}

bool receipts_collect(Workspace *workspace, Error *error) {
    for (size_t i = 0; i < workspace->sent_count; i++)
        TRY(gpu_await(workspace->gpu, &workspace->sent.items[i]->read, error));
    bool are_proven = true;
    for (size_t i = 0; are_proven && i < workspace->sent_count; i++) {
        SentReceipt *sent = workspace->sent.items[i];
        are_proven = receipt_check_read(&sent->tally, workspace->gpu, &sent->read, error);
    }
    forget_sent(workspace);
    return are_proven;
}
