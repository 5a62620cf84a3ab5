/* Every export that can fail answers in JSON, with {"error": {"status", "message"}} or its results.
 * The answer lasts until the next such call. NULL means that memory ran out. */
#pragma once

#include "base/arena.h"
#include "debug/json.h"
#include "host.h"

typedef struct Reply {
    Error error;
    Json json;
    Arena arena; /* for what the answer points to */
    Text text;
} Reply;

Reply *reply_begin(void);
const char *reply_end(Reply *reply, bool succeeded);

void reply_put_pointer(Reply *reply, const char *key, const void *pointer);
