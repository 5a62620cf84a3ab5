#include "handles.h"
#include "pteron_executorch.h"

namespace pteron {

namespace {

thread_local Discard *innermost = nullptr;

Certificate certify_blob(const pteron_program_options &options, const pteron_source &source,
                         std::string_view text, pteron_error *error) {
    Program program;
    Certificate parsed;
    Certificate narrowed;
    if (pteron_certificate_parse(text.data(), text.size(), into(parsed), error)) return nullptr;
    if (pteron_program_open(&source, &options, into(program), error)) return nullptr;
    pteron_certificate_for_blob(parsed.get(), program.get(), into(narrowed), error);
    return narrowed;
}

} // namespace

Discard::Discard(const pteron_program_options &weights, const pteron_source &program,
                 std::string_view certificate, const executorch::runtime::EValue &output)
    : output_(output.isTensor() ? output.toTensor().unsafeGetTensorImpl() : nullptr) {
    pteron_error error;
    certificate_ = certify_blob(weights, program, certificate, &error);
    if (!certificate_) reason_ = error.message;
}

Discard *Discard::current() {
    return innermost;
}

Discard::Scope::Scope(Discard *discard) : outer_(innermost) {
    innermost = discard;
    discard->suppressed_ = false;
    if (discard->certificate_)
        discard->reason_ = "no delegate made the certificate's output in the value that was given; "
                           "pass that output of the method that runs";
}

Discard::Scope::~Scope() {
    innermost = outer_;
}

} // namespace pteron
