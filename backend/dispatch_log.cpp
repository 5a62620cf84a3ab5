#include "dispatch_log.h"

#include <executorch/runtime/platform/platform.h>

#include <cmath>
#include <string>

namespace pteron {

namespace {

et_timestamp_t ticks_of(double seconds) {
    et_tick_ratio_t to_nanoseconds = executorch::runtime::pal_ticks_to_ns_multiplier();
    return std::llround(1e9 * seconds * double(to_nanoseconds.denominator) /
                        double(to_nanoseconds.numerator));
}

} // namespace

void DispatchLog::listen_to(pteron_run_options *options) {
    end_ = executorch::runtime::pal_current_ticks();
    options->context = this;
    options->on_dispatch_time = [](void *log, const pteron_dispatch_time *time) noexcept {
        static_cast<DispatchLog *>(log)->add(*time);
    };
}

// The GPU's clock is not the host's, so dispatches are laid end to end. A node's number in the blob
// is what the exporter mapped to its debug handles.
void DispatchLog::add(const pteron_dispatch_time &time) {
    et_timestamp_t start = end_;
    end_ += ticks_of(time.seconds);
    int32_t node = time.operator_count ? time.operator_ids[time.main_operator].node_id : -1;
    std::string metadata = time.kernel;
    for (size_t i = 0; i < time.operator_count; i++)
        metadata.append(" ").append(time.operators[i]);
    tracer_->log_profiling_delegate(node < 0 ? time.kernel : nullptr, node, start, end_,
                                    metadata.data(), metadata.size());
}

} // namespace pteron
