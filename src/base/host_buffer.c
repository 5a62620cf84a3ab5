#include "base/host_buffer.h"

#include <stdlib.h>

bool host_buffer_reserve(HostBuffer *buffer, size_t size, uint64_t *allocations) {
    if (buffer->data && size <= buffer->capacity) return true;
    free(buffer->data);
    *buffer = (HostBuffer){malloc(MAX(size, sizeof(uint64_t))), size};
    (*allocations)++;
    return buffer->data;
}
