// Tells an event tracer of the dispatches of one run.
#pragma once

#include <executorch/runtime/core/event_tracer.h>

#include "pteron.h"

namespace pteron {

class DispatchLog {
  public:
    explicit DispatchLog(executorch::runtime::EventTracer *tracer) : tracer_(tracer) {
    }
    void listen_to(pteron_run_options *options);

  private:
    void add(const pteron_dispatch_time &time);

    executorch::runtime::EventTracer *tracer_;
    et_timestamp_t end_ = 0;
};

} // namespace pteron
