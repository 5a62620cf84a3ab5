#include "memory.h"

#include <stdlib.h>
#include <string.h>

#include "terminal.h"

void exit_for_memory(void) {
    note("out of memory");
    exit(EXIT_FAILURE);
}

static void *or_exit(void *memory) {
    if (!memory) exit_for_memory();
    return memory;
}

void *allocate(size_t count, size_t size) {
    return or_exit(calloc(count ? count : 1, size));
}

void *reallocate(void *memory, size_t size) {
    return or_exit(realloc(memory, size ? size : 1));
}

void bytes_append(Bytes *bytes, const char *more, size_t size) {
    bytes->data = reallocate(bytes->data, bytes->size + size + 1);
    memcpy(bytes->data + bytes->size, more, size);
    bytes->size += size;
    bytes->data[bytes->size] = '\0';
}
