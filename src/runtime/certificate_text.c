/* The text form, version 1, is one line. The method's name is percent-encoded:
 *
 *     pteron-certificate 1 sha256=HEX proof=strict output=1 method=forward */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file_kind.h"
#include "runtime/certificate.h"

#define MAGIC "pteron-certificate "
#define VERSION "1"
#define HEX_DIGITS "0123456789abcdef"

static const char *const PROOF_NAMES[] = {"strict", "liveness"};

static bool write_text(pteron_certificate *certificate, Error *error) {
    const pteron_certificate_info *info = &certificate->info;
    if (info->flaw)
        return FAIL(error, FORMAT, "%s, so it cannot be saved; make it again with certify",
                    info->flaw);
    const char *digest = certificate_digest(certificate, error);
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
    *out_certificate = line ? certificate_create(size) : NULL;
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
