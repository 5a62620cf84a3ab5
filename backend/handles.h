// Pteron's objects, released when they go out of scope.
#pragma once

#include <memory>

#include "pteron.h"

namespace pteron {

template <auto release> struct Releaser {
    template <class Object> void operator()(Object *object) const {
        release(object);
    }
};

using Program = std::unique_ptr<pteron_program, Releaser<pteron_program_release>>;
using Certificate = std::unique_ptr<pteron_certificate, Releaser<pteron_certificate_release>>;
using Device = std::unique_ptr<pteron_device, Releaser<pteron_device_release>>;
using Model = std::unique_ptr<pteron_model, Releaser<pteron_model_release>>;
using Session = std::unique_ptr<pteron_session, Releaser<pteron_session_release>>;

// For a call's `out_` argument, as C++23's std::out_ptr. The owner has it once the statement ends.
template <class Owner> class into {
  public:
    explicit into(Owner &owner) : owner_(owner) {
    }
    ~into() {
        owner_.reset(pointer_);
    }
    // NOLINTNEXTLINE(misc-explicit-constructor): to convert is its purpose
    operator typename Owner::pointer *() {
        return &pointer_;
    }

  private:
    Owner &owner_;
    typename Owner::pointer pointer_ = nullptr;
};

} // namespace pteron
