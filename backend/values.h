// ExecuTorch's values as Pteron's tensors, and back.
#pragma once

#include <executorch/runtime/core/evalue.h>

#include <vector>

#include "errors.h"

namespace pteron {

using executorch::runtime::EValue;

// Whether a value could be this input of a blob.
bool fits(const EValue &value, const pteron_value_info &declared);

// The tensor can point into `value`, and into `storage`.
Error lend_input(const EValue &value, const pteron_value_info &declared, std::vector<char> *storage,
                 pteron_tensor *out_tensor);

// The value's own memory, if a result of any size can be written straight there. Otherwise empty.
pteron_tensor offer_output(const EValue &value, const pteron_value_info &declared);
Error deliver_output(const pteron_tensor &result, EValue *value);

} // namespace pteron
