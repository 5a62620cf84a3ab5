/* The text form, version 1, is one line. The method's name is percent-encoded:
 *
 *     pteron-certificate 1 sha256=HEX proof=strict output=1 method=forward */
#include "runtime/certificate.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file_kind.h"
#include "runtime/delegate_output.h"

#define MAGIC "pteron-certificate "
#define VERSION "1"
#define HEX_DIGITS "0123456789abcdef"

static const char *const PROOF_NAMES[] = {"strict", "liveness"};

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

static pteron_certificate *new_certificate(size_t longest_method) {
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
    pteron_certificate *certificate = *out_certificate = new_certificate(strlen(name));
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

static const char *digest_of(pteron_certificate *certificate, Error *error) {
    return certificate->program ? program_digest(certificate->program, error) : certificate->digest;
}

bool certificate_apply(pteron_certificate *certificate, pteron_program *program, uint32_t method,
                       Discard *out_discard, Error *error) {
    const pteron_certificate_info *info = &certificate->info;
    if (info->flaw) return FAIL(error, FORMAT, "%s; make it again with certify", info->flaw);
    if (certificate->program != program) {
        const char *claimed = digest_of(certificate, error);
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

    pteron_certificate *narrow = *out_certificate = new_certificate(strlen("forward"));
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

static bool write_text(pteron_certificate *certificate, Error *error) {
    const pteron_certificate_info *info = &certificate->info;
    if (info->flaw)
        return FAIL(error, FORMAT, "%s, so it cannot be saved; make it again with certify",
                    info->flaw);
    const char *digest = digest_of(certificate, error);
    TRY(digest);
    Text text = {0};
    text_printf(&text, MAGIC VERSION " sha256=%s proof=%s output=%zu method=", digest,
                PROOF_NAMES[info->proof], info->output);
    for (const unsigned char *c = (const unsigned char *)info->method; *c; c++)
        text_printf(&text, *c > ' ' && *c <= '~' && *c != '%' ? "%c" : "%%%02x", *c);
    if (text.failed) text_free(&text);
    return publish_once(&certificate->text, text.chars);
}

pteron_status pteron_certificate_text(pteron_certificate *certificate, const char **out_text,
                                      pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    bool written = api_require(certificate && out_text, "an argument", error) &&
                   (certificate->text || write_text(certificate, error));
    if (out_text) *out_text = written ? certificate->text : NULL;
    return api_end(written, error);
}

static bool take(const char **at, const char *expected) {
    if (strncmp(*at, expected, strlen(expected)) != 0) return false;
    *at += strlen(expected);
    return true;
}

static bool parse_method(const char *at, char *name) {
    for (; *at; name++) {
        ONLY_IF(*at > ' ' && *at <= '~');
        *name = *at++;
        if (*name != '%') continue;
        ONLY_IF(strspn(at, HEX_DIGITS) >= 2);
        *name = (char)strtol((char[]){at[0], at[1], '\0'}, NULL, 16);
        ONLY_IF(*name);
        at += 2;
    }
    return true;
}

static bool parse_claim(const char *at, pteron_certificate *certificate) {
    pteron_certificate_info *info = &certificate->info;
    ONLY_IF(take(&at, "sha256=") && strspn(at, HEX_DIGITS) == SHA256_HEX_LENGTH);
    memcpy(certificate->digest, at, SHA256_HEX_LENGTH);
    at += SHA256_HEX_LENGTH;

    ONLY_IF(take(&at, " proof="));
    info->proof =
        take(&at, PROOF_NAMES[PTERON_PROOF_LIVENESS]) ? PTERON_PROOF_LIVENESS : PTERON_PROOF_STRICT;
    ONLY_IF(info->proof == PTERON_PROOF_LIVENESS || take(&at, PROOF_NAMES[PTERON_PROOF_STRICT]));

    ONLY_IF(take(&at, " output=") && isdigit((unsigned char)*at));
    char *end;
    unsigned long long output = strtoull(at, &end, 10);
    info->output = (size_t)MIN(output, SIZE_MAX);
    at = end;
    return take(&at, " method=") && parse_method(at, certificate->method);
}

/* Returns the flaw, or NULL. Editors add a byte-order mark and line ends, which are no flaws. */
static const char *parse_line(char *line, size_t size, pteron_certificate *certificate) {
    const pteron_file_kind *kind = file_kind_of(line, size);
    if (kind) {
        (void)snprintf(certificate->wrong_kind, sizeof certificate->wrong_kind,
                       "the certificate is malformed: it is %s", kind->name);
        return certificate->wrong_kind;
    }
    while (size && isspace((unsigned char)line[size - 1]))
        line[--size] = '\0';
    const char *at = line;
    take(&at, BYTE_ORDER_MARK);
    if (!take(&at, MAGIC)) return "the certificate is malformed: it is not one of Pteron's";
    if (!take(&at, VERSION " "))
        return "the certificate is malformed, or has a version that this Pteron does not know";
    return strlen(line) == size && parse_claim(at, certificate) ? NULL
                                                                : "the certificate is malformed";
}

static bool parse(const char *text, size_t size, pteron_certificate **out_certificate,
                  Error *error) {
    TRY(api_require(out_certificate && (text || !size), "an argument", error));
    Arena scratch = {0};
    char *line = arena_copy(&scratch, text, size);
    *out_certificate = line ? new_certificate(size) : NULL;
    if (*out_certificate) (*out_certificate)->info.flaw = parse_line(line, size, *out_certificate);
    arena_free(&scratch);
    return *out_certificate;
}

pteron_status pteron_certificate_parse(const char *text, size_t size,
                                       pteron_certificate **out_certificate, pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    return api_end(parse(text, size, out_certificate, error), error);
}
