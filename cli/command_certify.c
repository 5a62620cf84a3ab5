#include <stdio.h>
#include <string.h>

#include "command.h"
#include "file.h"
#include "json.h"
#include "loader.h"
#include "terminal.h"

static void print_report(const Options *options, const pteron_certificate_info *claim,
                         const char *text) {
    if (!options->certificate) {
        puts(text);
        return;
    }
    printf("output%zu of ", claim->output);
    print_name(claim->method);
    printf(" can be skipped, by the %s proof\n", proof_name(claim->proof));
}

static void write_report(const pteron_certificate_info *claim, const char *text) {
    Json json = json_begin();
    json_put_string(&json, "method", claim->method);
    json_put_count(&json, "output", claim->output);
    json_put_string(&json, "proof", proof_name(claim->proof));
    json_put_string(&json, "certificate", text);
    json_end(&json);
}

static bool deliver(const Options *options, pteron_certificate *certificate) {
    const char *text = NULL;
    pteron_error error;
    if (!succeeded(pteron_certificate_text(certificate, &text, &error), &error)) return false;
    if (options->certificate && !file_write(options->certificate, text, strlen(text), "\n", 1)) {
        return false;
    }
    const pteron_certificate_info *claim = pteron_certificate_describe(certificate);
    if (options->json) {
        write_report(claim, text);
    } else {
        print_report(options, claim, text);
    }
    return true;
}

static ExitStatus execute_certify(const Options *options) {
    pteron_program *program = NULL;
    if (!program_open(options, &program)) return STATUS_FAILED;

    pteron_certificate *certificate = NULL;
    pteron_error error;
    pteron_status status = pteron_program_certify(program, options->method, options->output_index,
                                                  options->proof, &certificate, &error);
    bool ok = succeeded(status, &error) && deliver(options, certificate);
    pteron_certificate_release(certificate);
    pteron_program_release(program);
    return status_of(ok);
}

const Command CERTIFY_COMMAND = {
    .name = "certify",
    .summary = "prove that an output can be skipped; needs no GPU",
    .description =
        "Proves that a run can skip one output with no effect on the others or on state,\n"
        "and gives a certificate for 'pteron run --discard'. If it cannot, it says why.\n"
        "\n"
        "  pteron certify model.pte --output 1 --proof liveness -o logits.cert\n",
    .syntax.takes_model = true,
    .syntax.options =
        PROGRAM_OPTIONS | OPTION(OUTPUT_INDEX) | OPTION(PROOF) | OPTION(CERTIFICATE) | OPTION(JSON),
    .syntax.required = OPTION(OUTPUT_INDEX),
    .execute = execute_certify,
};
