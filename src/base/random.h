/* Keys for the counter-based generator in random.wgsl. */
#pragma once

#include <stdint.h>

/* The finalizer of SplitMix64. */
static inline uint64_t mix_bits(uint64_t x) {
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

/* Each index gives another key. */
static inline uint64_t derive_key(uint64_t key, uint64_t index) {
    return mix_bits(mix_bits(key) + (index + 1) * UINT64_C(0x9e3779b97f4a7c15));
}

/* Word 0 or 1, as the GPU's integers hold it. */
static inline int32_t key_word(uint64_t key, int64_t word) {
    return (int32_t)(uint32_t)(key >> 32 * word);
}
