/* Certificates, the proofs behind them, and the scopes that apply them. */
#pragma once

#include "runtime/objects.h"

/* For each output of a graph that no pass has touched: why the strict proof fails, or NULL. */
const char **find_strict_refusals(const PteMethod *method, const Graph *g, Arena *arena);
bool prove(const pteron_program *program, uint32_t method, size_t output, pteron_proof proof,
           Error *error);

void certificate_retain(pteron_certificate *certificate);
/* Fails, with the reason, unless the certificate is for this file and method and its claim holds.
 */
bool certificate_apply(pteron_certificate *certificate, pteron_program *program, uint32_t method,
                       Discard *out_discard, Error *error);

/* The certificate of the calling thread's innermost scope, or NULL. */
pteron_certificate *scoped_certificate(const pteron_session *session);
