/* What all public functions share, and those that need no object. */
#include <stdlib.h>
#include <string.h>

#include "base/file_kind.h"
#include "format/npy.h"
#include "import/operators.h"
#include "runtime/api.h"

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

const char *pteron_version(void) {
    return PTERON_VERSION;
}

const char *pteron_supported_operator(size_t index) {
    return operator_name(index);
}

const char *pteron_dtype_name(pteron_dtype dtype) {
    return (unsigned)dtype <= PTERON_BOOL ? dtype_name((DType)dtype) : NULL;
}

size_t pteron_dtype_size(pteron_dtype dtype) {
    return (unsigned)dtype <= PTERON_BOOL ? (size_t)dtype_bytes((DType)dtype, 1) : 0;
}

const pteron_file_kind *pteron_file_identify(const void *bytes, size_t size) {
    return bytes || !size ? file_kind_of(bytes, size) : NULL;
}

pteron_status pteron_npy_parse(void *bytes, size_t size, pteron_tensor *out_tensor,
                               pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    return api_end(api_require(out_tensor && (bytes || !size), "an argument", error) &&
                       npy_parse(bytes, size, out_tensor, error),
                   error);
}

pteron_status pteron_npy_header(const pteron_tensor *tensor,
                                char out_header[PTERON_NPY_HEADER_CAPACITY], size_t *out_size,
                                pteron_error *error) {
    Error fallback;
    error = api_begin(error, &fallback);
    return api_end(api_require(tensor && out_header && out_size, "an argument", error) &&
                       npy_write_header(tensor, out_header, out_size, error),
                   error);
}
