/* What all public functions share. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"

/* Every public function that can fail starts with api_begin, and returns api_end. */
Error *api_begin(pteron_error *given, Error *fallback);
pteron_status api_end(bool succeeded, Error *error);
/* Copies as much of the caller's options as it knows of. The rest stay zero. */
bool api_options(void *options, size_t size, const void *given, Error *error);

static inline bool api_require(bool condition, const char *what, Error *error) {
    return condition || FAIL(error, ARGUMENT, "%s is NULL; pass a valid pointer", what);
}

/* Stores a string from malloc in an empty slot, or frees it if another thread was first. */
bool publish_once(_Atomic(char *) *slot, char *string);
