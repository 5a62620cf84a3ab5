/* Every export answers in JSON, with {"error": {"status", "message"}} or its results. The answer
 * lasts until the next call. NULL means that memory ran out.
 *
 * One that has to wait answers {"notYet": true}. JavaScript then waits, and calls it again with the
 * same arguments, before any other. */
#pragma once

#include "base/arena.h"
#include "base/json.h"
#include "base/text.h"
#include "host.h"

typedef struct Reply {
    Error error;
    Json json;
    Text text;

    /* These two last for as long as the call is resumed. */
    Arena arena;
    void *progress; /* NULL at first */
} Reply;

Reply *reply_begin(void);
const char *reply_end(Reply *reply, bool succeeded);

void reply_put_pointer(Reply *reply, const char *key, const void *pointer);
