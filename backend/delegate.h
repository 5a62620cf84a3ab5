// One delegate of one loaded method: its weights on the GPU, and its state.
#pragma once

#include <executorch/runtime/backend/interface.h>

#include "handles.h"
#include "values.h"

namespace pteron {

using executorch::runtime::Span;

class Delegate {
  public:
    // The blob's bytes must outlive the delegate.
    Error load(const executorch::runtime::BackendInitContext &context,
               const executorch::runtime::FreeableBuffer &blob);
    // `tracer` can be null.
    Error run(Span<EValue *> arguments, executorch::runtime::EventTracer *tracer);

  private:
    Error lend_inputs(Span<EValue *> arguments);
    Error run_on(Span<EValue *> results, pteron_run_options options);

    std::shared_ptr<pteron_device> device_;
    Session session_;
    const pteron_method_info *method_ = nullptr;
    std::vector<pteron_tensor> inputs_;
    std::vector<std::vector<char>> input_storage_;
    std::vector<pteron_tensor> outputs_;
};

} // namespace pteron
