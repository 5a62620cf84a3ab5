// Pteron's errors, as ExecuTorch's codes and log.
#pragma once

#include <executorch/runtime/core/error.h>

#include <string>

#include "pteron.h"

namespace pteron {

using executorch::runtime::Error;

// Each logs the sentence, and returns the code.
Error fail(Error code, const std::string &sentence);
Error fail(const pteron_error &error);

} // namespace pteron
