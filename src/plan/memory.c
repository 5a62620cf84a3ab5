/* Each buffer holds one live temporary at a time. WebGPU tracks use by whole buffers, so that also
 * keeps what a dispatch reads apart from what it writes. */
#include <stdlib.h>
#include <string.h>

#include "plan/schedule.h"

/* Only the newest buffers take more temporaries, or the search would be quadratic. */
enum { WORD_BITS = 64, OPEN_BUFFERS = 1024 };

static bool list_storages(Plan *plan) {
    for (size_t i = 0; i < plan->count; i++) {
        for (int k = 0; k < plan->dispatches[i].binding_count; k++) {
            Storage *storage = plan->dispatches[i].bindings[k];
            storage->last_use = (int64_t)i;
            if (storage->is_listed) continue;
            storage->is_listed = true;
            storage->is_temporary = !storage->buffer;
            storage->first_use = (int64_t)i;
            TRY(LIST_PUSH(&plan->arena, &plan->storages, storage));
        }
    }
    /* Uploads are all written before the first dispatch. Those that nothing reads are dropped. */
    size_t kept = 0;
    for (size_t i = 0; i < plan->uploads.count; i++) {
        Transfer upload = plan->uploads.items[i];
        upload.storage->first_use = 0;
        if (upload.storage->is_listed) plan->uploads.items[kept++] = upload;
    }
    plan->uploads.count = kept;
    return true;
}

static bool measure_peak(Plan *plan, Arena *scratch) {
    int64_t *change = ARENA_NEW(scratch, int64_t, plan->count + 1);
    TRY(change);
    for (size_t i = 0; i < plan->storages.count; i++) {
        const Storage *storage = plan->storages.items[i];
        if (storage->buffer) continue;
        change[storage->first_use] += (int64_t)storage_bytes(storage);
        change[storage->last_use + 1] -= (int64_t)storage_bytes(storage);
    }
    int64_t live = 0;
    for (size_t i = 0; i < plan->count; i++) {
        live += change[i];
        plan->peak_live_bytes = MAX(plan->peak_live_bytes, (uint64_t)live);
    }
    plan->peak_live_bytes += plan->result_bytes;
    return true;
}

static int largest_first(const void *left, const void *right) {
    const Storage *a = *(const Storage *const *)left;
    const Storage *b = *(const Storage *const *)right;
    if (storage_bytes(a) != storage_bytes(b)) return storage_bytes(a) > storage_bytes(b) ? -1 : 1;
    return (a->first_use > b->first_use) - (a->first_use < b->first_use);
}

/* The bits of one word of a timeline that fall in the storage's life. */
static uint64_t life_in_word(const Storage *storage, int64_t word) {
    uint64_t bits = UINT64_MAX;
    if (word == storage->first_use / WORD_BITS)
        bits &= UINT64_MAX << storage->first_use % WORD_BITS;
    if (word == storage->last_use / WORD_BITS)
        bits &= UINT64_MAX >> (WORD_BITS - 1 - storage->last_use % WORD_BITS);
    return bits;
}

/* A timeline has a bit for each dispatch, which is set while its buffer is taken. */
static bool try_to_take(uint64_t *timeline, const Storage *storage) {
    int64_t first = storage->first_use / WORD_BITS;
    int64_t last = storage->last_use / WORD_BITS;
    for (int64_t word = first; word <= last; word++)
        if (timeline[word] & life_in_word(storage, word)) return false;
    for (int64_t word = first; word <= last; word++)
        timeline[word] |= life_in_word(storage, word);
    return true;
}

bool place_storages(Plan *plan, Workspace *workspace, Arena *scratch) {
    TRY(list_storages(plan) && measure_peak(plan, scratch));
    if (plan->storages.count == 0) return true;
    qsort((void *)plan->storages.items, plan->storages.count, sizeof(Storage *), largest_first);

    LIST(uint64_t *) timelines = {0};
    size_t words = plan->count / WORD_BITS + 1;
    for (size_t i = 0; i < plan->storages.count; i++) {
        Storage *storage = plan->storages.items[i];
        size_t first = timelines.count - MIN(timelines.count, (size_t)OPEN_BUFFERS);
        for (size_t k = first; !storage->buffer; k++) {
            if (k == timelines.count) {
                uint64_t *timeline =
                    k < OPEN_BUFFERS ? ARENA_NEW(scratch, uint64_t, words)
                                     : memset(timelines.items[first], 0, words * sizeof(uint64_t));
                TRY(timeline && LIST_PUSH(scratch, &timelines, timeline));
            }
            if (try_to_take(timelines.items[k], storage))
                TRY(storage->buffer = workspace_temporary(workspace, k));
        }
    }
    return true;
}
