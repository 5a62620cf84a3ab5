/* A file on disk or in memory, read by offset so that it never has to be held whole. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/file_range.h"
#include "format/file.h"

typedef struct Source {
    const char *name;
    uint64_t size;
    const uint8_t *bytes;
    FileHandle *file; /* if `bytes` is NULL */
    uint64_t start;   /* within `file` */
    FileStamp stamp;  /* when it was opened */

    const pteron_blob_options *weights; /* if it is neither, but a named weight of the caller's */
} Source;

bool source_open(Source *source, const pteron_source *from, Arena *arena, Error *error);
void source_close(Source *source);
/* From now on, the source is only this range of what it was. */
bool source_narrow(Source *source, uint64_t offset, uint64_t size, Error *error);

bool source_fail_damaged(const Source *source, Error *error);
/* Fails, saying that the source is not `wanted`, and what it is instead. */
bool source_fail_wrong_kind(const Source *source, const char *wanted, const char *fix,
                            Error *error);

/* Fails, calling the file incomplete, unless it holds this range. */
bool source_require(const Source *source, uint64_t offset, uint64_t size, Error *error);
/* Fails if the file was overwritten after it was opened. */
bool source_read(const Source *source, uint64_t offset, size_t size, void *into, Error *error);
/* The bytes where they already lie in memory, or else read into the arena. NULL on failure. */
const uint8_t *source_view(const Source *source, uint64_t offset, uint64_t size, Arena *arena,
                           Error *error);
