/* The inputs of one run in PyTorch, and what each node gave, the node that returns among them.
 * Tensors stay in the file until they are asked for. */
#pragma once

#include "base/table.h"
#include "format/source.h"

typedef struct Reference {
    Arena arena;
    Source source;
    const char *fingerprint; /* of the graph that ran */
    pteron_tensor *inputs;
    uint32_t input_count;
    Table nodes; /* from a name to its first StoredTensor */
} Reference;

typedef struct StoredTensor {
    uint32_t result;
    uint64_t offset; /* of a .npy file */
    uint64_t size;
    struct StoredTensor *next; /* of the same node */
} StoredTensor;

/* Close the reference whether or not it opened. */
bool reference_open(Reference *reference, const pteron_source *source, Error *error);
void reference_close(Reference *reference);

/* NULL if there is none. */
const StoredTensor *reference_find(const Reference *reference, const char *node, uint32_t result);
const StoredTensor *reference_find_step(const Reference *reference, const char *node,
                                        const char *step, uint32_t result);
bool reference_read(const Reference *reference, const StoredTensor *stored, Arena *arena,
                    pteron_tensor *out_tensor, Error *error);
