/* The public functions that need no object. */
#include "base/api.h"
#include "base/file_kind.h"
#include "format/npy.h"
#include "import/operators.h"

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
