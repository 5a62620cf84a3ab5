/* Files. Like everything in the CLI that can fail, these say why on stderr. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "memory.h"

/* Judges a file by its first bytes, which need not end in a NUL. */
typedef bool (*FileTest)(Bytes start);

/* Reads to the end, so the path can name a pipe. A file that is not wanted can be huge, so of that
 * it reads only the start, which is enough to name it. */
bool file_read(const char *path, FileTest is_wanted, Bytes *out_bytes);

/* Also true of a file that was cut short inside the signature. */
bool file_has_signature(Bytes start, const char *signature);

/* Whether it has no NUL, and is of no kind that pteron_file_identify knows. */
bool file_is_plain_text(Bytes start);

/* Says that a file is not `wanted`, and what it is instead. Always false. */
bool file_fail_wrong_kind(const char *path, Bytes file, const char *wanted, const char *fix);

/* Whole or not at all: after a failure, the file is as it was. A pipe, a device, and the file
 * behind stdout or stderr are written as streams instead. */
bool file_write(const char *path, const void *header, size_t header_size, const void *body,
                size_t body_size);

/* Succeeds if there is no such file. */
bool file_remove(const char *path);

/* Makes a folder and those above it, unless they exist. */
bool file_make_folder(const char *path);
