#include "debug/difference.h"

#include <math.h>

#include "base/numbers.h"

double tolerance_for(DType dtype, double chosen) {
    if (!dtype_is_float(dtype)) return 0;
    if (chosen) return chosen;
    /* PyTorch rounds each result to 16 bits, and the GPU does not. */
    if (dtype == DTYPE_F16) return 1e-2;
    return dtype == DTYPE_BF16 ? 5e-2 : 1e-4;
}

static double element(const pteron_tensor *tensor, size_t index) {
    return dtype_read_real((DType)tensor->dtype, tensor->data, index);
}

/* Doubles cannot tell integers apart beyond 2^53. */
static double distance(const pteron_tensor *x, const pteron_tensor *y, size_t index) {
    if (dtype_is_float((DType)x->dtype) || dtype_is_float((DType)y->dtype))
        return fabs(element(x, index) - element(y, index));
    int64_t a = dtype_read_integer((DType)x->dtype, x->data, index);
    int64_t b = dtype_read_integer((DType)y->dtype, y->data, index);
    return (double)((uint64_t)MAX(a, b) - (uint64_t)MIN(a, b));
}

static void place_worst(pteron_difference *difference, const pteron_tensor *shape, size_t index) {
    for (uint32_t axis = shape->rank; axis-- > 0;) {
        difference->worst[axis] = (int64_t)index % shape->shape[axis];
        index /= (size_t)shape->shape[axis];
    }
}

/* A score that is added to float16's least number overflows in PyTorch, and not on the GPU. */
static bool is_same_mask(const pteron_tensor *expected, double got, double wanted) {
    return expected->dtype == PTERON_FLOAT16 && wanted == -INFINITY && got <= -65504;
}

pteron_difference difference_between(const pteron_tensor *got, const pteron_tensor *expected,
                                     double tolerance) {
    pteron_difference d = {.snr = INFINITY};
    size_t count = (size_t)count_of(expected);
    if (count == 0) return d;
    double signal = 0;
    double noise = 0;
    size_t worst = 0;
    size_t finite = 0;
    for (size_t i = 0; i < count; i++) {
        double a = element(got, i);
        double b = element(expected, i);
        double error = distance(got, expected, i);
        if (isfinite(b)) d.magnitude = fmax(d.magnitude, fabs(b));
        if (isfinite(a) && isfinite(b)) {
            finite++;
            signal += b * b;
            noise += error * error;
            d.l1 += error;
        } else {
            bool is_same = a == b || (isnan(a) && isnan(b)) || is_same_mask(expected, a, b);
            d.non_finite += !is_same;
            error = is_same ? 0 : INFINITY;
        }
        if (error > d.max_error) {
            d.max_error = error;
            worst = i;
        }
    }
    d.is_bad = d.non_finite || d.max_error > tolerance * d.magnitude;
    d.mse = finite ? noise / (double)finite : 0;
    if (noise > 0) d.snr = 10 * log10(signal / noise);
    d.got = element(got, worst);
    d.expected = element(expected, worst);
    place_worst(&d, expected, worst);
    return d;
}

pteron_difference difference_from_finite(const pteron_tensor *got, bool may_be_masked,
                                         bool *out_is_masked) {
    pteron_difference d = {.snr = NAN, .expected = NAN};
    *out_is_masked = false;
    for (size_t i = 0, count = (size_t)count_of(got); i < count; i++) {
        double value = element(got, i);
        if (isfinite(value)) {
            d.magnitude = fmax(d.magnitude, fabs(value));
        } else if (may_be_masked && value < 0) {
            *out_is_masked = true;
        } else if (d.non_finite++ == 0) {
            d.is_bad = true;
            d.max_error = INFINITY;
            d.got = value;
            place_worst(&d, got, i);
        }
    }
    return d;
}
