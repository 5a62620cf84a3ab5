/* Certificates, the proofs behind them, and the scopes that apply them. */
#pragma once

#include "runtime/objects.h"

struct pteron_certificate {
    atomic_int references;
    pteron_certificate_info info;
    /* One that was just proven has its program, and has hashed nothing. One that was parsed has
     * only the hash. */
    pteron_program *program;
    char digest[SHA256_HEX_LENGTH + 1];
    _Atomic(char *) text;
    char wrong_kind[96]; /* a flaw that names what the text is instead */
    char method[];
};

/* For each output of a graph that no pass has touched: why the strict proof fails, or NULL. */
const char **find_strict_refusals(const PteMethod *method, const Graph *g, Arena *arena);
bool prove(const pteron_program *program, uint32_t method, size_t output, pteron_proof proof,
           Error *error);

/* A blank one, with room for a method's name. NULL if memory ran out. */
pteron_certificate *certificate_create(size_t longest_method);
void certificate_retain(pteron_certificate *certificate);
/* The SHA-256 of the file that it is for, or NULL after a failure. */
const char *certificate_digest(pteron_certificate *certificate, Error *error);
/* Fails, with the reason, unless the certificate is for this file and method and its claim holds.
 */
bool certificate_apply(pteron_certificate *certificate, pteron_program *program, uint32_t method,
                       Discard *out_discard, Error *error);

/* The certificate of the calling thread's innermost scope, or NULL. */
pteron_certificate *scoped_certificate(const pteron_session *session);
