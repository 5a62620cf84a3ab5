#include "values.h"

#include <executorch/runtime/core/exec_aten/util/tensor_util.h>

#include <algorithm>
#include <cstring>
#include <optional>

namespace pteron {

namespace {

using executorch::aten::ScalarType;
using executorch::aten::Tensor;

template <class Element> struct Type {
    using type = Element;
    pteron_dtype dtype;
};

// Calls `use` with the Type of these elements. False if a blob has nothing like them.
template <class Use> bool with_type(ScalarType type, Use use) {
    switch (type) {
    case ScalarType::Float: return use(Type<float>{PTERON_FLOAT32}), true;
    case ScalarType::Half: return use(Type<executorch::aten::Half>{PTERON_FLOAT16}), true;
    case ScalarType::BFloat16: return use(Type<executorch::aten::BFloat16>{PTERON_BFLOAT16}), true;
    case ScalarType::Double: return use(Type<double>{PTERON_FLOAT64}), true;
    case ScalarType::Char: return use(Type<int8_t>{PTERON_INT8}), true;
    case ScalarType::Short: return use(Type<int16_t>{PTERON_INT16}), true;
    case ScalarType::Int: return use(Type<int32_t>{PTERON_INT32}), true;
    case ScalarType::Long: return use(Type<int64_t>{PTERON_INT64}), true;
    case ScalarType::Byte: return use(Type<uint8_t>{PTERON_UINT8}), true;
    case ScalarType::Bool: return use(Type<bool>{PTERON_BOOL}), true;
    default: return false;
    }
}

std::optional<pteron_dtype> dtype_of(const Tensor &tensor) {
    std::optional<pteron_dtype> dtype;
    with_type(tensor.scalar_type(), [&](auto type) { dtype = type.dtype; });
    return dtype;
}

// Calls `use` with a result's elements.
template <class Use> void with_elements(const pteron_tensor &result, Use use) {
    switch (result.dtype) {
    case PTERON_FLOAT32: return use(static_cast<const float *>(result.data));
    case PTERON_FLOAT64: return use(static_cast<const double *>(result.data));
    case PTERON_INT8: return use(static_cast<const int8_t *>(result.data));
    case PTERON_INT64: return use(static_cast<const int64_t *>(result.data));
    default: return use(static_cast<const uint8_t *>(result.data)); // a bool is one too
    }
}

bool is_row_major(const Tensor &tensor) {
    return std::is_sorted(tensor.dim_order().begin(), tensor.dim_order().end());
}

// Where the element lies that is at `index` in row-major order.
ssize_t place_of(const Tensor &tensor, ssize_t index) {
    ssize_t place = 0;
    for (ssize_t axis = tensor.dim(); axis-- > 0; index /= tensor.size(axis))
        place += index % tensor.size(axis) * tensor.strides()[axis];
    return place;
}

template <class Number>
pteron_tensor lend_number(Number number, pteron_dtype dtype, std::vector<char> *storage) {
    storage->resize(sizeof number);
    std::memcpy(storage->data(), &number, sizeof number);
    return {dtype, 0, {}, storage->data(), sizeof number};
}

const void *row_major_elements(const Tensor &tensor, std::vector<char> *storage) {
    const char *elements = tensor.const_data_ptr<char>();
    if (!elements || is_row_major(tensor)) return elements;
    ssize_t size = tensor.element_size();
    storage->resize(tensor.nbytes());
    for (ssize_t i = 0; i < tensor.numel(); i++)
        std::memcpy(storage->data() + i * size, elements + place_of(tensor, i) * size, size);
    return storage->data();
}

Error fail_on_type(const Tensor &tensor) {
    return fail(Error::NotSupported, std::string("a delegate's tensor holds ") +
                                         executorch::runtime::toString(tensor.scalar_type()) +
                                         "; export with floats, integers or bools");
}

Error deliver_tensor(const pteron_tensor &result, const Tensor &tensor) {
    std::array<executorch::aten::SizesType, PTERON_MAX_RANK> sizes{};
    std::copy_n(result.shape, result.rank, sizes.begin());
    if (executorch::runtime::resize_tensor(tensor, {sizes.data(), result.rank}) != Error::Ok)
        return fail(Error::InvalidArgument,
                    "a result has another shape than the export fixed for it; pass sizes nearer to "
                    "the export's example, or export again");
    if (result.size == 0 || result.data == tensor.const_data_ptr()) return Error::Ok;
    if (!tensor.const_data_ptr())
        return fail(Error::InvalidState, "an output has no memory; set its data before the run");

    bool is_in_order = is_row_major(tensor);
    bool is_known = with_type(tensor.scalar_type(), [&](auto type) {
        using Element = typename decltype(type)::type;
        with_elements(result, [&](const auto *from) {
            auto *to = tensor.mutable_data_ptr<Element>();
            // NOLINTBEGIN(bugprone-signed-char-misuse,cert-str34-c): int8 holds numbers
            for (ssize_t i = 0, count = tensor.numel(); i < count; i++)
                to[is_in_order ? i : place_of(tensor, i)] = static_cast<Element>(from[i]);
            // NOLINTEND(bugprone-signed-char-misuse,cert-str34-c)
        });
    });
    return is_known ? Error::Ok : fail_on_type(tensor);
}

} // namespace

bool fits(const EValue &value, const pteron_value_info &declared) {
    if (declared.kind != PTERON_VALUE_TENSOR)
        return !value.isTensor() || value.toTensor().numel() == 1;
    return value.isTensor() && value.toTensor().dim() == ssize_t{declared.rank} &&
           std::equal(declared.shape, declared.shape + declared.rank,
                      value.toTensor().sizes().begin(), std::greater_equal<>());
}

Error lend_input(const EValue &value, const pteron_value_info &declared, std::vector<char> *storage,
                 pteron_tensor *out_tensor) {
    *out_tensor = {};
    if (declared.kind == PTERON_VALUE_NONE) return Error::Ok;
    if (value.isInt()) *out_tensor = lend_number(value.toInt(), PTERON_INT64, storage);
    if (value.isBool()) *out_tensor = lend_number(value.toBool(), PTERON_BOOL, storage);
    if (value.isDouble()) *out_tensor = lend_number(value.toDouble(), PTERON_FLOAT64, storage);
    if (!value.isTensor()) return Error::Ok;

    const Tensor &tensor = value.toTensor();
    std::optional<pteron_dtype> dtype = dtype_of(tensor);
    if (!dtype) return fail_on_type(tensor);
    bool is_number = declared.kind == PTERON_VALUE_NUMBER && tensor.numel() == 1;
    out_tensor->dtype = *dtype;
    out_tensor->rank = is_number ? 0 : tensor.dim();
    std::copy_n(tensor.sizes().begin(), std::min<uint32_t>(out_tensor->rank, PTERON_MAX_RANK),
                out_tensor->shape);
    out_tensor->data = const_cast<void *>(row_major_elements(tensor, storage));
    out_tensor->size = tensor.nbytes();
    return Error::Ok;
}

pteron_tensor offer_output(const EValue &value, const pteron_value_info &declared) {
    if (!value.isTensor()) return {};
    const Tensor &tensor = value.toTensor();
    if (dtype_of(tensor) != declared.dtype || !is_row_major(tensor) ||
        !std::equal(declared.shape, declared.shape + declared.rank, tensor.sizes().begin(),
                    tensor.sizes().end()))
        return {};
    return {{}, 0, {}, tensor.mutable_data_ptr(), tensor.nbytes()};
}

Error deliver_output(const pteron_tensor &result, EValue *value) {
    if (value->isTensor()) return deliver_tensor(result, value->toTensor());
    if (result.rank > 0) return Error::Ok; // None
    with_elements(result, [&](const auto *number) {
        if (value->isDouble())
            *value = static_cast<double>(*number);
        else if (value->isBool())
            *value = *number != 0;
        else
            *value = static_cast<int64_t>(*number);
    });
    return Error::Ok;
}

} // namespace pteron
