/* What Vulkan and XNNPACK blobs share: a header, a FlatBuffer, and then raw bytes. */
#pragma once

#include "base/numbers.h"
#include "format/source.h"

typedef struct BlobParts {
    FileRange tables;
    const uint8_t *table_bytes;
    FileRange raw_bytes;
} BlobParts;

/* `kind` is for messages, such as "a Vulkan". */
bool blob_open(const Source *file, FileRange range, const char *magic, const char *kind,
               Arena *arena, BlobParts *out_parts, Error *error);
