// Another backend that calls itself VulkanBackend.
#include <executorch/runtime/backend/interface.h>

using namespace executorch::runtime;

namespace {

class Rival final : public BackendInterface {
  public:
    [[nodiscard]] bool is_available() const override {
        return false;
    }
    Result<DelegateHandle *> init(BackendInitContext &, FreeableBuffer *,
                                  ArrayRef<CompileSpec>) const override {
        return Error::NotImplemented;
    }
    Error execute(BackendExecutionContext &, DelegateHandle *, Span<EValue *>) const override {
        return Error::NotImplemented;
    }
};

} // namespace

extern "C" bool register_rival() {
    return register_backend({"VulkanBackend", new Rival}) == Error::Ok;
}
