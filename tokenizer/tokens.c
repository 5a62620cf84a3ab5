#include "tokens.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"

bool tokens_append(pteron_tokens *tokens, int32_t id) {
    if (tokens->count == tokens->capacity) {
        size_t capacity = MAX(2 * tokens->capacity, (size_t)64);
        int32_t *ids = realloc(tokens->ids, capacity * sizeof *ids);
        TRY(ids);
        tokens->ids = ids;
        tokens->capacity = capacity;
    }
    tokens->ids[tokens->count++] = id;
    return true;
}

void pteron_tokens_release(pteron_tokens *tokens) {
    if (!tokens) return;
    free(tokens->ids);
    *tokens = (pteron_tokens){0};
}
