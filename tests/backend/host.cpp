// What only C++ can ask of the backend. Every input is of floats, and filled by `ramp`.
//
//     host discard MODEL.pte CLAIMED.pte CERTIFICATE OUTPUT
//     host threads MODEL.pte
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>
#include <pteron_executorch.h>

#include <future>
#include <iostream>
#include <numeric>

using namespace executorch::extension;
using executorch::runtime::EValue;

namespace {

constexpr float UNTOUCHED = -7;

TensorPtr ramp(Module &module) {
    auto sizes = module.method_meta("forward")->input_tensor_meta(0)->sizes();
    TensorPtr x = empty({sizes.begin(), sizes.end()});
    for (ssize_t i = 0; i < x->numel(); i++)
        x->mutable_data_ptr<float>()[i] = float(i % 17) / 100;
    return x;
}

// The sum of each output's magnitudes, or "untouched".
std::string run(Module &module) {
    auto before = module.get_outputs();
    for (const EValue &output : *before)
        std::fill_n(output.toTensor().mutable_data_ptr<float>(), output.toTensor().numel(),
                    UNTOUCHED);
    TensorPtr x = ramp(module);
    auto outputs = module.forward(x);
    if (!outputs.ok()) return "failed";
    std::string line;
    for (const EValue &output : *outputs) {
        const float *first = output.toTensor().const_data_ptr<float>();
        double sum = std::accumulate(first, first + output.toTensor().numel(), 0.0,
                                     [](double total, float y) { return total + std::abs(y); });
        line += *first == UNTOUCHED ? "untouched " : std::to_string(sum) + " ";
    }
    return line;
}

void discard(char **arguments) {
    Module module(arguments[0]);
    Module other(arguments[0]);
    auto output = module.get_output(std::stoul(arguments[3]));
    pteron::Discard skip({arguments[1]}, arguments[2], *output);
    pteron::Discard nothing({arguments[1]}, "", *output);
    auto run_it = [&] { return run(module); };

    std::cout << "inside: " << skip.during(run_it) << '\n';
    std::cout << "suppressed: " << skip.suppressed() << "\nreason: " << skip.reason() << '\n';
    std::cout << "after: " << run_it() << '\n';
    skip.during([&] {
        std::cout << "nested: " << nothing.during(run_it) << '\n';
        std::cout << "outer again: " << run_it() << '\n';
        std::cout << "other thread: " << std::async(std::launch::async, run_it).get() << '\n';
        std::cout << "other module: " << run(other) << '\n';
    });
    try {
        skip.during([] { throw std::runtime_error("thrown"); });
    } catch (const std::runtime_error &) {
        std::cout << "after a throw: " << run_it() << '\n';
    }
}

void threads(const char *path) {
    std::vector<std::future<std::string>> jobs(4);
    for (auto &job : jobs)
        job = std::async(std::launch::async, [&] {
            Module module(path);
            std::string lines;
            for (int i = 0; i < 5; i++)
                lines += "run: " + run(module) + '\n';
            return lines;
        });
    for (auto &job : jobs)
        std::cout << job.get();
}

} // namespace

int main(int /*argc*/, char **argv) try {
    if (std::string_view(argv[1]) == "discard")
        discard(argv + 2);
    else
        threads(argv[2]);
    return pteron::registration() != executorch::runtime::Error::Ok;
} catch (const std::exception &) {
    return 1;
}
