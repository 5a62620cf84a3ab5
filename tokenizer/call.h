/* What every public function does first and last. */
#pragma once

#include <string.h>

#include "base/error.h"

/* Ends the refusal of a feature. */
#define LACKED_AND_FIX \
    ", which Pteron's tokenizer lacks; use the tokenizers package, as pteron[text] does"

static inline Error *call_begin(pteron_error *given, Error *fallback) {
    Error *error = given ? given : fallback;
    error_clear(error);
    return error;
}

static inline pteron_status call_end(bool succeeded, Error *error) {
    if (!succeeded) error_set_out_of_memory(error);
    return error->status;
}

static inline bool call_require(bool pointers_are_set, Error *error) {
    return pointers_are_set || FAIL(error, ARGUMENT, "an argument is NULL; pass a valid pointer");
}

/* Copies the caller's options, which can be of an older or a newer size, over zeroed ones. */
static inline bool call_options(void *options, size_t size, const void *given, Error *error) {
    if (!given) return true;
    size_t given_size;
    memcpy(&given_size, given, sizeof given_size);
    if (given_size < sizeof given_size)
        return FAIL(error, ARGUMENT, "the options have no size; set their `size` to their sizeof");
    memcpy(options, given, given_size < size ? given_size : size);
    return true;
}
