#pragma once

/* Ends the refusal of a feature. */
#define LACKED_AND_FIX \
    ", which Pteron's tokenizer lacks; use the tokenizers package, as pteron[text] does"
