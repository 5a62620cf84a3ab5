/* Integer arithmetic for sizes that come from files and callers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "pteron.h"

#define MAX_RANK PTERON_MAX_RANK
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* Shaders index with 32 bits, and a thread can look a little past the last element. */
#define MAX_ELEMENTS (INT64_C(1) << 31)

/* These stop at the ends of int64, where any later limit check refuses the result. */
static inline int64_t saturating_add(int64_t a, int64_t b) {
    int64_t sum;
    if (!__builtin_add_overflow(a, b, &sum)) return sum;
    return a < 0 ? INT64_MIN : INT64_MAX;
}

static inline int64_t saturating_sub(int64_t a, int64_t b) {
    int64_t difference;
    if (!__builtin_sub_overflow(a, b, &difference)) return difference;
    return a < 0 ? INT64_MIN : INT64_MAX;
}

static inline int64_t saturating_mul(int64_t a, int64_t b) {
    int64_t product;
    if (!__builtin_mul_overflow(a, b, &product)) return product;
    return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
}

static inline int64_t product_of(const int64_t *sizes, int count) {
    int64_t product = 1;
    for (int i = 0; i < count; i++)
        product = saturating_mul(product, sizes[i]);
    return product;
}

static inline int64_t count_of(const pteron_tensor *tensor) {
    return product_of(tensor->shape, (int)tensor->rank);
}

static inline int64_t ceil_div(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

static inline uint64_t round_up(uint64_t size, uint64_t multiple) {
    return (size + multiple - 1) / multiple * multiple;
}

/* The least power of two that is at least `n`, or `limit` if that is less. */
static inline int power_of_two_at_least(int64_t n, int limit) {
    int power = 1;
    while (power < n && power < limit)
        power *= 2;
    return power;
}

static inline bool range_fits(uint64_t offset, uint64_t size, uint64_t limit) {
    return offset <= limit && size <= limit - offset;
}
