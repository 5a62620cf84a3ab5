#pragma once

#include "base/numbers.h"

/* Host memory that is reused, and grows as needed. */
typedef struct HostBuffer {
    uint8_t *data;
    size_t capacity;
} HostBuffer;

/* Growing loses the contents, and counts as one of `*allocations`. */
bool host_buffer_reserve(HostBuffer *buffer, size_t size, uint64_t *allocations);
