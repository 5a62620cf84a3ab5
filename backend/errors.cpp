#include "errors.h"

#include <executorch/runtime/platform/platform.h>

namespace pteron {

namespace {

Error code_of(pteron_status status) {
    switch (status) {
    case PTERON_ERROR_ARGUMENT: return Error::InvalidArgument;
    case PTERON_ERROR_IO: return Error::InvalidExternalData;
    case PTERON_ERROR_FORMAT: return Error::InvalidProgram;
    case PTERON_ERROR_UNSUPPORTED: return Error::NotSupported;
    case PTERON_ERROR_MEMORY: return Error::DelegateMemoryAllocationFailed;
    default: return Error::Internal;
    }
}

} // namespace

// ET_LOG would cut the sentence at 256 characters, and a build can leave it out.
Error fail(Error code, const std::string &sentence) {
    executorch::runtime::pal_emit_log_message(executorch::runtime::pal_current_ticks(), kError,
                                              "pteron", "", 0, sentence.c_str(), sentence.size());
    return code;
}

Error fail(const pteron_error &error) {
    return fail(code_of(error.status), error.message);
}

} // namespace pteron
