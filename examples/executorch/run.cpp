// Runs a .pte file in ExecuTorch's own runtime, which finds Pteron because it is linked.
//
//     run MODEL.pte [WEIGHTS.ptd]... FOLDER...
//
// Each folder is one call. It reads input0.npy, input1.npy..., writes result0.npy and so on, and
// prints the time that the call took.
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>
#include <pteron.h> // only for .npy files

#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>

using executorch::aten::ScalarType;
using executorch::aten::Tensor;
using executorch::extension::Module;
using executorch::extension::TensorPtr;
using executorch::runtime::EValue;
using std::filesystem::path;

namespace {

constexpr std::pair<pteron_dtype, ScalarType> TYPES[] = {
    {PTERON_FLOAT32, ScalarType::Float},  {PTERON_FLOAT16, ScalarType::Half},
    {PTERON_FLOAT64, ScalarType::Double}, {PTERON_INT64, ScalarType::Long},
    {PTERON_INT32, ScalarType::Int},      {PTERON_INT8, ScalarType::Char},
    {PTERON_UINT8, ScalarType::Byte},     {PTERON_BOOL, ScalarType::Bool},
};

TensorPtr read_array(const path &file) {
    std::ifstream stream(file, std::ios::binary);
    std::vector<uint8_t> bytes(std::istreambuf_iterator<char>(stream), {});
    pteron_tensor array;
    pteron_error error;
    if (pteron_npy_parse(bytes.data(), bytes.size(), &array, &error))
        throw std::runtime_error(file.string() + ": " + error.message);
    const auto *first = static_cast<const uint8_t *>(array.data);
    for (auto [dtype, type] : TYPES)
        if (dtype == array.dtype)
            return executorch::extension::make_tensor_ptr({array.shape, array.shape + array.rank},
                                                          {first, first + array.size}, type);
    throw std::runtime_error(file.string() + " has a dtype that this example lacks");
}

void write_array(const Tensor &tensor, const path &file) {
    const auto *found = std::find_if(std::begin(TYPES), std::end(TYPES), [&](auto pair) {
        return pair.second == tensor.scalar_type();
    });
    if (found == std::end(TYPES) || tensor.dim() > PTERON_MAX_RANK ||
        !std::is_sorted(tensor.dim_order().begin(), tensor.dim_order().end()))
        throw std::runtime_error(file.string() + " has a dtype or layout that this example lacks");
    pteron_tensor array = {found->first, static_cast<uint32_t>(tensor.dim())};
    std::copy(tensor.sizes().begin(), tensor.sizes().end(), array.shape);
    char header[PTERON_NPY_HEADER_CAPACITY];
    size_t size = 0;
    std::ofstream stream(file, std::ios::binary);
    if (pteron_npy_header(&array, header, &size, nullptr) ||
        !stream.write(header, std::streamsize(size))
             .write(tensor.const_data_ptr<char>(), std::streamsize(tensor.nbytes()))
             .flush())
        throw std::runtime_error("cannot write " + file.string());
}

path numbered(const path &folder, const char *stem, size_t index) {
    return folder / (stem + std::to_string(index) + ".npy");
}

void call(Module &module, const path &folder) {
    std::vector<TensorPtr> arrays;
    while (exists(numbered(folder, "input", arrays.size())))
        arrays.push_back(read_array(numbered(folder, "input", arrays.size())));
    auto start = std::chrono::steady_clock::now();
    auto outputs = module.forward(std::vector<EValue>(arrays.begin(), arrays.end()));
    std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
    if (!outputs.ok())
        throw std::runtime_error(folder.string() + ": " + to_string(outputs.error()));
    for (size_t i = 0; i < outputs->size(); i++)
        if ((*outputs)[i].isTensor())
            write_array((*outputs)[i].toTensor(), numbered(folder, "result", i));
    std::cout << folder.string() << ": " << taken.count() << " ms\n";
}

} // namespace

int main(int argc, char **argv) try {
    if (argc < 3) throw std::runtime_error("usage: run MODEL.pte [WEIGHTS.ptd]... FOLDER...");
    char **end = argv + argc;
    char **folders = std::find_if(
        argv + 2, end, [](const char *name) { return path(name).extension() != ".ptd"; });
    Module module(argv[1], std::vector<std::string>(argv + 2, folders));
    std::for_each(folders, end, [&](const char *folder) { call(module, folder); });
    return 0;
} catch (const std::exception &failure) {
    std::cerr << failure.what() << '\n';
    return 1;
}
