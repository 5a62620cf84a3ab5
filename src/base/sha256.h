/* SHA-256, as FIPS 180-4 defines it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { SHA256_BLOCK_SIZE = 64, SHA256_HEX_LENGTH = 64 };

typedef struct Sha256 {
    uint32_t state[8];
    uint32_t round_constants[64];
    uint8_t block[SHA256_BLOCK_SIZE];
    uint64_t length;
} Sha256;

void sha256_begin(Sha256 *hash);
void sha256_add(Sha256 *hash, const void *bytes, size_t size);
void sha256_end(Sha256 *hash, char out_hex[SHA256_HEX_LENGTH + 1]);
