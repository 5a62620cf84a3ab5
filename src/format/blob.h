/* What Vulkan and XNNPACK blobs share: a header, a FlatBuffer, and then raw bytes. */
#pragma once

#include "format/pte.h"

typedef struct Blob {
    const Pte *pte;
    const char *kind; /* for messages, such as "a Vulkan" */
    FlatBuffer buffer;
    FlatTable root;
    uint64_t tables_offset; /* in the file */
    FileRange raw_bytes;
} Blob;

/* The blob must not move afterwards. */
bool blob_open(Blob *blob, const Pte *pte, FileRange range, const char *magic, const char *kind,
               Arena *arena, Error *error);
/* Gives a tensor the data that an entry of the blob's list of constants describes. */
bool blob_attach_constant(const Blob *blob, FlatTable constant, FileTensor *tensor, Arena *arena,
                          Error *error);
/* Ends a decoding. If the tables are damaged, that is the error, whatever failed after it. */
bool blob_finish(const Blob *blob, bool is_decoded, Error *error);
