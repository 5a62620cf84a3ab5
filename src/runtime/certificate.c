#include "runtime/certificate.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/delegate_output.h"

pteron_certificate *certificate_create(size_t longest_method) {
    pteron_certificate *certificate = calloc(1, sizeof *certificate + longest_method + 1);
    if (!certificate) return NULL;
    certificate->references = 1;
    certificate->info.method = certificate->method;
    return certificate;
}

void certificate_retain(pteron_certificate *certificate) {
    if (certificate) certificate->references++;
}

void pteron_certificate_release(pteron_certificate *certificate) {
    if (!certificate || --certificate->references > 0) return;
    pteron_program_release(certificate->program);
    free(certificate->text);
    free(certificate);
}

const pteron_certificate_info *pteron_certificate_describe(const pteron_certificate *certificate) {
    return certificate ? &certificate->info : NULL;
}

static bool certify(pteron_program *program, const char *method, size_t output, pteron_proof proof,
                    pteron_certificate **out_certificate, Error *error) {
    TRY(api_require(out_certificate, "out_certificate", error));
    *out_certificate = NULL;
    uint32_t index;
    TRY(pteron_program_check(program, error) == PTERON_OK &&
        program_find_method(program, method, &index, error));
    TRY(prove(program, index, output, proof, error));

    const char *name = program->methods[index].name;
    pteron_certificate *certificate = *out_certificate = certificate_create(strlen(name));
    TRY(certificate);
    memcpy(certificate->method, name, strlen(name) + 1);
    certificate->info.output = output;
    certificate->info.proof = proof;
    certificate->program = program;
    program->references++;
    return true;
}

pteron_status pteron_program_certify(pteron_program *program, const char *method, size_t output,
                                     pteron_proof proof, pteron_certificate **out_certificate,
                                     pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    return api_end(certify(program, method, output, proof, out_certificate, error), error);
}

const char *certificate_digest(pteron_certificate *certificate, Error *error) {
    return certificate->program ? program_digest(certificate->program, error) : certificate->digest;
}

bool certificate_apply(pteron_certificate *certificate, pteron_program *program, uint32_t method,
                       Discard *out_discard, Error *error) {
    const pteron_certificate_info *info = &certificate->info;
    if (info->flaw) return FAIL(error, FORMAT, "%s; make it again with certify", info->flaw);
    if (certificate->program != program) {
        const char *claimed = certificate_digest(certificate, error);
        const char *actual = claimed ? program_digest(program, error) : NULL;
        TRY(actual);
        if (strcmp(claimed, actual) != 0)
            return FAIL(
                error, ARGUMENT,
                "the certificate is for another file: its SHA-256 differs; certify this one");
    }
    const char *name = program->methods[method].name;
    if (strcmp(info->method, name) != 0)
        return FAIL(error, ARGUMENT,
                    "the certificate is for method '%s', not '%s'; certify this one", info->method,
                    name);
    TRY(prove(program, method, info->output, info->proof, error));
    *out_discard = (Discard){true, (uint32_t)info->output, info->proof == PTERON_PROOF_STRICT};
    return true;
}

static bool narrow_to_blob(pteron_certificate *certificate, pteron_program *program,
                           pteron_certificate **out_certificate, Error *error) {
    TRY(api_require(certificate && program && out_certificate, "an argument", error));
    *out_certificate = NULL;
    const pteron_certificate_info *info = &certificate->info;
    uint32_t method = 0; /* a flaw is reported whatever the method */
    TRY(pteron_program_check(program, error) == PTERON_OK &&
        (info->flaw || program_find_method(program, info->method, &method, error)) &&
        certificate_apply(certificate, program, method, &(Discard){0}, error));

    const Pte *pte = &program->pte;
    Arena scratch = {0};
    DelegateOutput found;
    bool is_found =
        find_delegate_output(pte, &pte->methods[method], info->output, &scratch, &found, error);
    arena_free(&scratch);
    Sha256 hash;
    sha256_begin(&hash);
    TRY(is_found && pte_hash(pte, found.blob, &hash, error));

    pteron_certificate *narrow = *out_certificate = certificate_create(strlen("forward"));
    TRY(narrow);
    memcpy(narrow->method, "forward", sizeof "forward");
    narrow->info.output = found.output;
    narrow->info.proof = info->proof;
    sha256_end(&hash, narrow->digest);
    return true;
}

pteron_status pteron_certificate_for_blob(pteron_certificate *certificate, pteron_program *program,
                                          pteron_certificate **out_certificate,
                                          pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    return api_end(narrow_to_blob(certificate, program, out_certificate, error), error);
}
