/* Each thread's scopes lie in one stack of the session, marked with their thread. */
#include <string.h>

#include "runtime/certificate.h"

/* One more than the index of the calling thread's innermost scope, or 0. */
static size_t innermost(const pteron_session *session) {
    size_t at = session->scopes.count;
    while (at && !pthread_equal(session->scopes.items[at - 1].thread, pthread_self()))
        at--;
    return at;
}

pteron_certificate *scoped_certificate(const pteron_session *session) {
    size_t at = innermost(session);
    return at ? session->scopes.items[at - 1].certificate : NULL;
}

pteron_status pteron_session_push_discard(pteron_session *session, pteron_certificate *certificate,
                                          pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    bool pushed =
        api_require(session, "the session", error) &&
        LIST_PUSH(&session->arena, &session->scopes, (Scope){pthread_self(), certificate});
    if (pushed) certificate_retain(certificate);
    return api_end(pushed, error);
}

static bool pop(pteron_session *session, Error *error) {
    TRY(api_require(session, "the session", error));
    size_t at = innermost(session);
    if (at == 0)
        return FAIL(error, ARGUMENT, "this thread has no scope open; push one before each pop");
    Scope *scopes = session->scopes.items;
    pteron_certificate_release(scopes[at - 1].certificate);
    memmove(scopes + at - 1, scopes + at, (session->scopes.count-- - at) * sizeof *scopes);
    return true;
}

pteron_status pteron_session_pop_discard(pteron_session *session, pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    return api_end(pop(session, error), error);
}
