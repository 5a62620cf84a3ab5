#include "debug/reference.h"

#include <stdio.h>
#include <string.h>

#include "base/limits.h"
#include "debug/cursor.h"
#include "format/npy.h"

enum { MAX_STEP_NAME = 512 };

static const char *read_entry(Cursor *c, StoredTensor *out_stored) {
    const char *node = cursor_string(c);
    out_stored->result = cursor_number(c);
    out_stored->size = cursor_unsigned(c, sizeof(uint64_t));
    out_stored->offset = c->at;
    cursor_skip(c, out_stored->size);
    return node;
}

static bool read_index(Reference *reference, const pteron_source *source, Error *error) {
    Arena *arena = &reference->arena;
    Cursor c;
    TRY(source_open(&reference->source, source, arena, error) &&
        cursor_begin(&c, &reference->source, "reference", arena, error));
    reference->fingerprint = cursor_string(&c);
    reference->inputs = cursor_list(&c, sizeof(pteron_tensor), &reference->input_count);
    for (uint32_t i = 0; i < reference->input_count; i++) {
        StoredTensor stored;
        read_entry(&c, &stored);
        if (c.damaged) break;
        arena->limit += stored.size;
        TRY(reference_read(reference, &stored, arena, &reference->inputs[i], error));
    }
    /* An empty name is the end, so that a file that was cut between two tensors is noticed. */
    while (!c.damaged) {
        StoredTensor *stored = ARENA_NEW(arena, StoredTensor, 1);
        TRY(stored);
        const char *node = read_entry(&c, stored);
        if (!*node) break;
        stored->next = table_get(&reference->nodes, node, strlen(node));
        TRY(table_put(arena, &reference->nodes, node, strlen(node), stored));
    }
    return (!c.damaged && c.at == reference->source.size) ||
           source_fail_damaged(&reference->source, error);
}

bool reference_open(Reference *reference, const pteron_source *source, Error *error) {
    *reference = (Reference){.arena.limit = (uint64_t)MAX_REFERENCE_MEBIBYTES << 20};
    bool is_read = read_index(reference, source, error);
    reference->arena.limit = 0;
    if (!reference->arena.is_spent) return is_read;
    error_clear(error);
    return FAIL(error, UNSUPPORTED,
                "the reference needs more than %d MiB for its list of tensors; save one of a "
                "smaller model",
                MAX_REFERENCE_MEBIBYTES);
}

void reference_close(Reference *reference) {
    source_close(&reference->source);
    arena_free(&reference->arena);
}

const StoredTensor *reference_find(const Reference *reference, const char *node, uint32_t result) {
    const StoredTensor *stored = table_get(&reference->nodes, node, strlen(node));
    while (stored && stored->result != result)
        stored = stored->next;
    return stored;
}

const StoredTensor *reference_find_step(const Reference *reference, const char *node,
                                        const char *step, uint32_t result) {
    char name[MAX_STEP_NAME];
    int length = snprintf(name, sizeof name, "%s/%s", node, step);
    return length > 0 && length < MAX_STEP_NAME ? reference_find(reference, name, result) : NULL;
}

bool reference_read(const Reference *reference, const StoredTensor *stored, Arena *arena,
                    pteron_tensor *out_tensor, Error *error) {
    TRY(stored->size <= SIZE_MAX);
    uint8_t *bytes = ARENA_NEW(arena, uint8_t, (size_t)stored->size);
    TRY(bytes &&
        source_read(&reference->source, stored->offset, (size_t)stored->size, bytes, error));
    if (npy_parse(bytes, (size_t)stored->size, out_tensor, error)) return true;
    error_prepend(error, "a tensor in %s: ", reference->source.name);
    return false;
}
