#include "generate.h"

#include "terminal.h"

bool generate_text(const Options *options) {
    (void)options;
    return FAIL("this build has no tokenizer; install PCRE2, utf8proc and jansson (on Debian and "
                "Ubuntu: sudo apt-get install libpcre2-dev libutf8proc-dev libjansson-dev) and "
                "build or install Pteron again");
}
