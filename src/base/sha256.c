#include "base/sha256.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

static bool is_prime(int n) {
    for (int divisor = 2; divisor * divisor <= n; divisor++)
        if (n % divisor == 0) return false;
    return true;
}

static uint32_t fraction_bits(double value) {
    return (uint32_t)((value - floor(value)) * 0x1p32);
}

/* The standard's constants are the fractions of the square and cube roots of the first primes. */
void sha256_begin(Sha256 *hash) {
    *hash = (Sha256){0};
    for (size_t count = 0, n = 2; count < COUNT_OF(hash->round_constants); n++) {
        if (!is_prime((int)n)) continue;
        if (count < COUNT_OF(hash->state)) hash->state[count] = fraction_bits(sqrt((double)n));
        hash->round_constants[count++] = fraction_bits(cbrt((double)n));
    }
}

static uint32_t rotate(uint32_t x, int bits) {
    return x >> bits | x << (32 - bits);
}

static void compress(Sha256 *hash) {
    uint32_t w[64];
    for (size_t t = 0; t < 16; t++) {
        const uint8_t *bytes = hash->block + 4 * t;
        w[t] = (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 |
               bytes[3];
    }
    for (int t = 16; t < 64; t++)
        w[t] = w[t - 16] + (rotate(w[t - 15], 7) ^ rotate(w[t - 15], 18) ^ w[t - 15] >> 3) +
               w[t - 7] + (rotate(w[t - 2], 17) ^ rotate(w[t - 2], 19) ^ w[t - 2] >> 10);

    struct {
        uint32_t a, b, c, d, e, f, g, h;
    } v;
    memcpy(&v, hash->state, sizeof v);
    for (int t = 0; t < 64; t++) {
        uint32_t first = v.h + (rotate(v.e, 6) ^ rotate(v.e, 11) ^ rotate(v.e, 25)) +
                         ((v.e & v.f) ^ (~v.e & v.g)) + hash->round_constants[t] + w[t];
        uint32_t second = (rotate(v.a, 2) ^ rotate(v.a, 13) ^ rotate(v.a, 22)) +
                          ((v.a & v.b) ^ (v.a & v.c) ^ (v.b & v.c));
        v = (__typeof__(v)){first + second, v.a, v.b, v.c, v.d + first, v.e, v.f, v.g};
    }
    const uint32_t words[] = {v.a, v.b, v.c, v.d, v.e, v.f, v.g, v.h};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        hash->state[i] += words[i];
}

void sha256_add(Sha256 *hash, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        size_t at = hash->length % SHA256_BLOCK_SIZE;
        size_t count = MIN(size - done, SHA256_BLOCK_SIZE - at);
        memcpy(hash->block + at, (const uint8_t *)bytes + done, count);
        done += count;
        hash->length += count;
        if (at + count == SHA256_BLOCK_SIZE) compress(hash);
    }
}

void sha256_end(Sha256 *hash, char out_hex[SHA256_HEX_LENGTH + 1]) {
    uint64_t bits = 8 * hash->length;
    sha256_add(hash, "\x80", 1);
    while ((hash->length + sizeof bits) % SHA256_BLOCK_SIZE)
        sha256_add(hash, "", 1);
    for (int shift = 56; shift >= 0; shift -= 8)
        sha256_add(hash, &(uint8_t){(uint8_t)(bits >> shift)}, 1);
    for (size_t i = 0; i < COUNT_OF(hash->state); i++)
        (void)snprintf(out_hex + 8 * i, 9, "%08x", (unsigned)hash->state[i]);
}
