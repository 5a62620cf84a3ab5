/* The text of a certificate. Any text gives one, and a valid one survives being written. */
#include <string.h>

#include "exercise.h"
#include "require.h"

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    pteron_certificate *first;
    pteron_certificate *second = NULL;
    const char *text;
    REQUIRE(SUCCEEDS(pteron_certificate_parse, (const char *)input, size, &first));
    const pteron_certificate_info *read = pteron_certificate_describe(first);
    REQUIRE(SUCCEEDS(pteron_certificate_text, first, &text) == !read->flaw);
    if (!read->flaw) {
        REQUIRE(SUCCEEDS(pteron_certificate_parse, text, strlen(text), &second));
        const pteron_certificate_info *again = pteron_certificate_describe(second);
        REQUIRE(!again->flaw && again->output == read->output && again->proof == read->proof);
        REQUIRE(strcmp(again->method, read->method) == 0);
    }
    pteron_certificate_release(first);
    pteron_certificate_release(second);
    return 0;
}
