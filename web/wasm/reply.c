#include "reply.h"

/* Each model has a module of its own, which serves one call at a time. */
static Reply latest;

Reply *reply_begin(void) {
    error_clear(&latest.error);
    arena_free(&latest.arena);
    text_free(&latest.text);
    latest.json = (Json){&latest.text};
    json_open(&latest.json, NULL, '{');
    return &latest;
}

const char *reply_end(Reply *reply, bool succeeded) {
    Json *json = &reply->json;
    if (!succeeded) {
        error_set_out_of_memory(&reply->error);
        text_free(&reply->text);
        *json = (Json){&reply->text};
        json_open(json, NULL, '{');
        json_open(json, "error", '{');
        json_put_integer(json, "status", reply->error.status);
        json_put_string(json, "message", reply->error.message);
        json_close(json, '}');
    }
    json_close(json, '}');
    return reply->text.failed ? NULL : reply->text.chars;
}

void reply_put_pointer(Reply *reply, const char *key, const void *pointer) {
    json_put_integer(&reply->json, key, (int64_t)(uintptr_t)pointer);
}
