#include "base/api.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

bool publish_once(_Atomic(char *) *slot, char *string) {
    TRY(string);
    char *empty = NULL;
    if (!atomic_compare_exchange_strong(slot, &empty, string)) free(string);
    return true;
}

Error *api_begin(pteron_error *given, Error *fallback) {
    Error *error = given ? given : fallback;
    error_clear(error);
    return error;
}

pteron_status api_end(bool succeeded, Error *error) {
    if (!succeeded) error_set_out_of_memory(error);
    return error->status;
}

bool api_options(void *options, size_t size, const void *given, Error *error) {
    memset(options, 0, size);
    if (!given) return true;
    size_t given_size;
    memcpy(&given_size, given, sizeof given_size);
    if (given_size < sizeof given_size)
        return FAIL(error, ARGUMENT, "the options have no size; set their `size` to their sizeof");
    memcpy(options, given, MIN(size, given_size));
    return true;
}
