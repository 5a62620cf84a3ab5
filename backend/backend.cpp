// What ExecuTorch's runtime calls. No exception may reach it.
#include <executorch/runtime/platform/runtime.h>

#include "delegate.h"
#include "pteron_executorch.h"

namespace pteron {

namespace {

namespace runtime = executorch::runtime;

class Backend final : public runtime::BackendInterface {
  public:
    // Loading says why there is no GPU, which this cannot.
    [[nodiscard]] bool is_available() const override {
        return true;
    }

    runtime::Result<runtime::DelegateHandle *>
    init(runtime::BackendInitContext &context, runtime::FreeableBuffer *blob,
         runtime::ArrayRef<runtime::CompileSpec> /*specs*/) const override try {
        auto delegate = std::make_unique<Delegate>();
        Error error = delegate->load(context, *blob);
        if (error != Error::Ok) return error;
        return delegate.release();
    } catch (const std::bad_alloc &) {
        return Error::MemoryAllocationFailed;
    }

    Error execute(runtime::BackendExecutionContext &context, runtime::DelegateHandle *handle,
                  Span<EValue *> arguments) const override try {
        return static_cast<Delegate *>(handle)->run(arguments, context.event_tracer());
    } catch (const std::bad_alloc &) {
        return Error::MemoryAllocationFailed;
    }

    void destroy(runtime::DelegateHandle *handle) const override {
        delete static_cast<Delegate *>(handle);
    }
};

// A method can be destroyed after this library's statics, so the backend never is.
Error register_backend() noexcept {
    const char *name = "VulkanBackend";
    alignas(Backend) static char place[sizeof(Backend)];
    Error error = runtime::get_backend_class(name)
                      ? Error::InvalidArgument
                      : runtime::register_backend({name, new (place) Backend});
    if (error == Error::Ok) return error;
    runtime::runtime_init();
    return fail(error, runtime::get_backend_class(name)
                           ? "another backend is registered as VulkanBackend, so Pteron will run "
                             "nothing; link or load only one of them"
                           : "ExecuTorch has no room for another backend; link fewer");
}

const Error registered = register_backend();

} // namespace

Error registration() {
    return registered;
}

} // namespace pteron
