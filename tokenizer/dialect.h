/* Regular expressions as tokenizers write them, put into PCRE2's syntax. */
#pragma once

#include "pattern.h"

/* Refuses whatever it does not know to mean the same to both engines. */
bool dialect_translate(Span source, PatternSyntax syntax, Text *out_regex, Error *error);
