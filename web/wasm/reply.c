#include "reply.h"

/* Each model has a module of its own, which serves one call at a time. */
static Reply latest;

static void begin_answer(Reply *reply) {
    text_free(&reply->text);
    reply->json = (Json){&reply->text};
    json_open(&reply->json, NULL, '{');
}

Reply *reply_begin(void) {
    if (!error_is_not_yet(&latest.error)) {
        arena_free(&latest.arena);
        latest.progress = NULL;
    }
    error_clear(&latest.error);
    begin_answer(&latest);
    return &latest;
}

static void put_error(Json *json, const Error *error) {
    json_open(json, "error", '{');
    json_put_integer(json, "status", error->status);
    json_put_string(json, "message", error->message);
    if (error->blames_operator)
        json_put_integers(json, "culprit",
                          (int64_t[]){error->culprit.instruction, error->culprit.node_id}, 2);
    json_close(json, '}');
}

const char *reply_end(Reply *reply, bool succeeded) {
    if (!succeeded) {
        error_set_out_of_memory(&reply->error);
        begin_answer(reply);
        if (error_is_not_yet(&reply->error))
            json_put_bool(&reply->json, "notYet", true);
        else
            put_error(&reply->json, &reply->error);
    }
    json_close(&reply->json, '}');
    return reply->text.failed ? NULL : reply->text.chars;
}

void reply_put_pointer(Reply *reply, const char *key, const void *pointer) {
    json_put_integer(&reply->json, key, (int64_t)(uintptr_t)pointer);
}
