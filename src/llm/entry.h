/* A method through which tokens enter a language model, and the inputs that it takes. */
#pragma once

#include "runtime/objects.h"

enum { MAX_ENTRY_INPUTS = 8, NO_INPUT = -1 };

typedef struct Entry {
    uint32_t method;
    const Graph *graph;
    /* The places of these among the inputs. The others were exported as None. */
    int tokens; /* ids [1, T], or embeddings [1, T, width] */
    int position;
    int encoded; /* an encoder's result, or NO_INPUT */
} Entry;

typedef enum EntryKind {
    IDS_TO_LOGITS,
    IDS_TO_EMBEDDINGS,
    EMBEDDINGS_TO_LOGITS,
    IDS_TO_LOGITS_AFTER_ENCODER,
} EntryKind;

/* Returns why the method is not of that kind, or NULL. */
const char *entry_open(Entry *entry, const pteron_model *model, uint32_t method, EntryKind kind);

static inline const pteron_value_info *entry_tokens(const Entry *entry) {
    return &entry->graph->inputs.items[entry->tokens].info;
}

static inline const pteron_value_info *entry_result(const Entry *entry) {
    return &entry->graph->outputs.items[0].info;
}

static inline int64_t entry_width(const Entry *entry) {
    return entry_result(entry)->shape[entry_result(entry)->rank - 1];
}

static inline bool entry_takes_one_token(const Entry *entry) {
    return entry_tokens(entry)->dynamic || entry_tokens(entry)->shape[1] == 1;
}

/* Whether a run depends on the host knowing the tokens, as for `.item()` of one. */
bool entry_reads_tokens(const Entry *entry);

/* The inputs for `count` tokens and the longest source, without their data. */
void entry_shape_inputs(const Entry *entry, int64_t count, pteron_tensor *out_inputs);

/* These two try a run on the host alone, in the numbers of the session. */
bool entry_accepts(const Entry *entry, pteron_session *session, int64_t position, int64_t count);
/* The most tokens at a time, up to `most`, whose tensors fit the device anywhere in the context. */
int64_t entry_longest_chunk(const Entry *entry, pteron_session *session, int64_t context,
                            int64_t most);
