#include "file.h"

#include <errno.h>
#include <stdio.h>

#include "base/file_kind.h"
#include "base/path.h"

/* Four times the largest in use. It stops a model that is given by mistake from filling memory. */
enum { MAX_FILE_MEBIBYTES = 128 };

bool file_check_size(size_t size, Error *error) {
    return size >> 20 < MAX_FILE_MEBIBYTES ||
           FAIL(error, FORMAT, "it is too large for a tokenizer; give a tokenizer.json");
}

static bool read_stream(FILE *stream, Text *out_file, Error *error) {
    char block[16384];
    while (!feof(stream)) {
        size_t size = fread(block, 1, sizeof block, stream);
        if (ferror(stream)) return FAIL(error, IO, "it cannot be read: %s", strerror(errno));
        text_append(out_file, block, size);
        TRY(!out_file->failed);
        /* A file of another kind is named by its start, however large it is. */
        if (out_file->length == size && file_kind_of(block, size)) break;
        TRY(file_check_size(out_file->length, error));
    }
    return true;
}

bool file_read_all(const char *path, Text *out_file, Error *error) {
    FILE *stream = path_open_to_read(path);
    if (!stream) return FAIL(error, IO, "it cannot be read: %s", strerror(errno));
    bool ok = read_stream(stream, out_file, error);
    fclose(stream);
    return ok;
}

bool file_is_missing(const char *path) {
    FILE *stream = path_open_to_read(path);
    if (stream) fclose(stream);
    return !stream && (errno == ENOENT || errno == ENOTDIR);
}

Span folder_of(const char *path) {
    return (Span){path, path_folder_length(path)};
}

Span without_byte_order_mark(Span file) {
    Span mark = span_of(BYTE_ORDER_MARK);
    return span_starts_with(file, mark) ? span_from(file, mark.size) : file;
}
