#include "delegate.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <optional>

#include "dispatch_log.h"
#include "pteron_executorch.h"

namespace pteron {

namespace {

using executorch::runtime::BackendInitContext;
using executorch::runtime::FreeableBuffer;
using executorch::runtime::NamedDataMap;

// It closes with its last delegate, so a device that was lost can be opened afresh.
std::shared_ptr<pteron_device> shared_device(pteron_error *error) {
    static std::mutex lock;
    static std::weak_ptr<pteron_device> latest;
    const std::lock_guard<std::mutex> held(lock);
    std::shared_ptr<pteron_device> device = latest.lock();
    if (device) return device;
    Device opened;
    pteron_device_open(nullptr, into(opened), error);
    latest = device = std::move(opened);
    return device;
}

// ExecuTorch gives a weight whole, and Pteron asks for it piece by piece. So one is held at a time.
struct Weights {
    const NamedDataMap *map;
    std::string name;
    std::optional<FreeableBuffer> held;
};

const char *read_weight(void *context, const char *name, uint64_t offset, size_t size,
                        void *into) noexcept try {
    auto &[map, held_name, held] = *static_cast<Weights *>(context);
    if (!held || held_name != name) {
        held.reset();
        if (!map) return "the method was loaded with no named data";
        auto found = map->get_data(name);
        if (!found.ok()) return "it is not in the method's named data";
        held_name = name;
        held.emplace(std::move(*found));
    }
    if (offset + size > held->size()) return "it is shorter than the program says";
    std::memcpy(into, static_cast<const char *>(held->data()) + offset, size);
    return nullptr;
} catch (...) {
    return "memory ran out, or its loader failed";
}

bool is_on(const BackendInitContext &context, const char *option) {
    auto value = context.get_runtime_spec<bool>(option);
    return value.ok() && *value;
}

} // namespace

Error Delegate::load(const BackendInitContext &context, const FreeableBuffer &blob) {
    pteron_error error;
    Weights weights = {context.get_named_data_map()};
    pteron_source source = {"a Vulkan delegate", blob.data(), blob.size()};
    pteron_blob_options reading = {sizeof reading, read_weight, &weights,
                                   is_on(context, "trust_export")};
    Program program;
    if (pteron_program_open_blob(&source, &reading, into(program), &error)) return fail(error);
    if (pteron_program_check(program.get(), &error)) return fail(error);
    device_ = shared_device(&error);
    if (!device_) return fail(error);

    pteron_model_options options = {sizeof options};
    options.half_cache = is_on(context, "half_cache") || is_on(context, "enable_f16_kv_cache");
    options.half_precision = is_on(context, "half_precision");
    options.float64_as_float32 = is_on(context, "float64_as_float32");
    Model model;
    if (pteron_model_load(device_.get(), program.get(), &options, into(model), &error))
        return fail(error);
    if (pteron_session_create(model.get(), into(session_), &error)) return fail(error);

    method_ = pteron_program_method(program.get(), 0);
    inputs_.resize(method_->input_count);
    input_storage_.resize(method_->input_count);
    outputs_.resize(method_->output_count);
    return Error::Ok;
}

// The exporter removes a blob's copies, and with one its destination, which the call still passes.
// Only an argument that fits no input can be told to be such.
Error Delegate::lend_inputs(Span<EValue *> arguments) {
    const pteron_value_info *declared = method_->inputs;
    auto is_input = [&](const EValue *argument) {
        return arguments.size() == inputs_.size() ||
               std::any_of(declared, declared + inputs_.size(),
                           [&](const pteron_value_info &input) { return fits(*argument, input); });
    };
    if (std::count_if(arguments.begin(), arguments.end(), is_input) != ssize_t(inputs_.size()))
        return fail(Error::NotSupported,
                    "the exporter dropped an input or output of a Vulkan delegate, and the file "
                    "does not say which; export with pteron.export");
    size_t i = 0;
    for (const EValue *argument : arguments) {
        if (!is_input(argument)) continue;
        Error error = lend_input(*argument, declared[i], &input_storage_[i], &inputs_[i]);
        if (error != Error::Ok) return error;
        i++;
    }
    return Error::Ok;
}

Error Delegate::run_on(Span<EValue *> results, pteron_run_options options) {
    Discard *discard = Discard::current();
    if (discard && discard->certificate_) {
        size_t index = pteron_certificate_describe(discard->certificate_.get())->output;
        if (index < results.size() && results[index]->isTensor() &&
            results[index]->toTensor().unsafeGetTensorImpl() == discard->output_)
            options.discard = discard->certificate_.get();
    }
    for (size_t i = 0; i < outputs_.size(); i++)
        outputs_[i] = offer_output(*results[i], method_->outputs[i]);
    pteron_error error;
    if (pteron_session_run(session_.get(), &options, inputs_.data(), inputs_.size(),
                           outputs_.data(), outputs_.size(), &error))
        return fail(error);

    const pteron_run_report *report = pteron_session_last_run(session_.get());
    if (options.discard) {
        discard->suppressed_ = report->suppressed;
        discard->reason_ = report->reason;
    }
    for (size_t i = 0; i < outputs_.size(); i++) {
        if (report->suppressed && report->suppressed_output == i) continue;
        Error delivered = deliver_output(outputs_[i], results[i]);
        if (delivered != Error::Ok) return delivered;
    }
    return Error::Ok;
}

Error Delegate::run(Span<EValue *> arguments, executorch::runtime::EventTracer *tracer) {
    if (arguments.size() < inputs_.size() + outputs_.size())
        return fail(Error::NotSupported,
                    "a Vulkan delegate updates a buffer, and the file does not say which; export "
                    "with the option alias_buffer_mutations, or with pteron.export");
    size_t first_result = arguments.size() - outputs_.size();
    Error lent = lend_inputs({arguments.data(), first_result});
    if (lent != Error::Ok) return lent;

    pteron_run_options options = {sizeof options};
    DispatchLog log(tracer);
    if (tracer && pteron_device_adapter(device_.get())->timestamps) log.listen_to(&options);
    return run_on({arguments.data() + first_result, outputs_.size()}, options);
}

} // namespace pteron
