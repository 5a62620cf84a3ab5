/* The exports of the module that names source lines and makes profiles. It has no GPU. */
#include "debug/profile.h"
#include "reply.h"
#include "runtime/objects.h"

EXPORT(findSource)
const char *find_source(pteron_program *program, const char *method, uint32_t instruction,
                        int32_t node_id) {
    Reply *reply = reply_begin();
    Error blame = {PTERON_ERROR_ARGUMENT, "", true, {instruction, node_id}};
    pteron_error_add_source(&blame, program, method);
    json_put_string(&reply->json, "citation", blame.message);
    return reply_end(reply, true);
}

static Profiler profiler;

EXPORT(beginProfile)
const char *begin_profile(pteron_program *program, const char *method, const char *device) {
    Reply *reply = reply_begin();
    pteron_profile_release(profiler.out);
    json_put_integer(&reply->json, "usualRuns", DEFAULT_TIMED_RUNS);
    return reply_end(reply, profiler_begin(&profiler, program, &(pteron_subject){method}, device,
                                           &reply->error));
}

EXPORT(addRun) const char *add_run(void) {
    return reply_end(reply_begin(), profiler_add_run(&profiler));
}

/* Each is its rank, then its sizes. NULL if memory ran out. */
static pteron_shape *read_shapes(const int32_t *words, size_t count, Arena *arena) {
    pteron_shape *shapes = ARENA_NEW(arena, pteron_shape, count);
    for (size_t i = 0; shapes && i < count; i++) {
        shapes[i].rank = (uint32_t)*words++;
        for (uint32_t axis = 0; axis < shapes[i].rank; axis++)
            shapes[i].sizes[axis] = *words++;
    }
    return shapes;
}

/* The first shape is the result's. */
EXPORT(addDispatch)
const char *add_dispatch(const char *kernel, const pteron_operator_id *ids, size_t count,
                         const int32_t *shape_words, size_t shape_count, size_t main_operator,
                         double seconds, double start_seconds, double flops, double bytes) {
    Reply *reply = reply_begin();
    const pteron_shape *shapes = read_shapes(shape_words, shape_count, &reply->arena);
    if (!shapes) return reply_end(reply, false);
    pteron_dispatch_time time = {kernel,          NULL,
                                 count,           seconds,
                                 start_seconds,   ids,
                                 main_operator,   (uint64_t)flops,
                                 (uint64_t)bytes, {shapes + 1, shape_count - 1, shapes[0]}};
    profiler_add_dispatch(&profiler, &time);
    return reply_end(reply, true);
}

static bool put_rendering(Reply *reply, const char *key, pteron_report_format format) {
    pteron_report report;
    TRY(pteron_profile_render(profiler.out, format, &report, &reply->error) == PTERON_OK);
    const char *text = arena_copy(&reply->arena, report.bytes, report.size);
    json_put_string(&reply->json, key, text);
    return text;
}

EXPORT(endProfile) const char *end_profile(void) {
    Reply *reply = reply_begin();
    return reply_end(reply, profiler_end(&profiler) &&
                                put_rendering(reply, "json", PTERON_REPORT_JSON) &&
                                put_rendering(reply, "trace", PTERON_REPORT_TRACE));
}
