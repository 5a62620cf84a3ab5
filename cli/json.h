/* What --json prints: one object on one line of stdout. */
#pragma once

#include "base/json.h"

/* Opens the object. */
Json json_begin(void);
/* Closes it, and prints it. */
void json_end(Json *json);

static inline void json_put_count(Json *json, const char *key, uint64_t count) {
    json_put_integer(json, key, (int64_t)count);
}
