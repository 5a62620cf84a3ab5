// Pteron as a backend of ExecuTorch's runtime. Linking or loading the library registers it as
// "VulkanBackend", so most programs need nothing from this header. See docs/executorch.md.
#pragma once

#include <executorch/runtime/core/evalue.h>

#include <memory>
#include <string>
#include <string_view>

#include "pteron.h"

namespace pteron {

// Ok, unless another backend had taken the name when the library loaded.
PTERON_API executorch::runtime::Error registration();

// Skips one output of one loaded method, in the calls that ask for it. Whatever stands in the way
// leaves those calls normal ones, and `reason` says what.
class PTERON_API Discard {
  public:
    // `program` is the .pte that the method was loaded from, which this hashes. `output` is the
    // method's own value for the output that the certificate names, as `get_output` gives it.
    Discard(const pteron_program_options &weights, const pteron_source &program,
            std::string_view certificate, const executorch::runtime::EValue &output);
    Discard(const pteron_source &program, std::string_view certificate,
            const executorch::runtime::EValue &output)
        : Discard({sizeof(pteron_program_options)}, program, certificate, output) {
    }

    // Returns what `call` does. It covers this thread's runs, and an inner scope replaces it.
    template <class Call> decltype(auto) during(Call &&call) {
        const Scope scope(this);
        return std::forward<Call>(call)();
    }

    // These two are of the latest scope.
    [[nodiscard]] bool suppressed() const {
        return suppressed_;
    }
    [[nodiscard]] const std::string &reason() const {
        return reason_;
    }

  private:
    friend class Delegate;

    class PTERON_API Scope {
      public:
        explicit Scope(Discard *discard);
        Scope(const Scope &) = delete;
        Scope &operator=(const Scope &) = delete;
        ~Scope();

      private:
        Discard *outer_;
    };

    static Discard *current();

    std::shared_ptr<pteron_certificate> certificate_; // for the blob; null if there is no proof
    const executorch::aten::TensorImpl *output_;
    bool suppressed_ = false;
    std::string reason_;
};

} // namespace pteron
