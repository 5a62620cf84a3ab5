/* How far a tensor is from what it should be. */
#pragma once

#include "base/dtype.h"
#include "pteron_debug.h"

/* The error that a result of this type may have, as a fraction of its magnitude. `chosen` is the
 * caller's, or 0. */
double tolerance_for(DType dtype, double chosen);

/* The two have as many elements. The worst is placed in the shape of `expected`. */
pteron_difference difference_between(const pteron_tensor *got, const pteron_tensor *expected,
                                     double tolerance);

/* Counts NaNs and infinities. If `may_be_masked`, -inf is not among them, and only sets
 * `*out_is_masked`. */
pteron_difference difference_from_finite(const pteron_tensor *got, bool may_be_masked,
                                         bool *out_is_masked);
