#include "format/blob.h"

#include <string.h>

#include "base/numbers.h"
#include "format/container.h"

/* The header is packed, so its fields are unaligned. */
enum {
    MAGIC_AT = 4,
    TABLES_AT = 10,
    TABLES_SIZE_AT = 14,
    BYTES_AT = 18,
    BYTES_SIZE_AT = 22,
    HEADER_SIZE = 30
};

enum { CONSTANT_OFFSET, CONSTANT_LENGTH, CONSTANT_KEY };

bool blob_open(Blob *blob, const Pte *pte, FileRange range, const char *magic, const char *kind,
               Arena *arena, Error *error) {
    const Source *file = &pte->files[0];
    uint8_t header[HEADER_SIZE] = {0};
    if (range.size >= HEADER_SIZE) TRY(source_read(file, range.offset, HEADER_SIZE, header, error));
    uint64_t tables_at = read_little_endian(header + TABLES_AT, 4);
    uint64_t tables_size = read_little_endian(header + TABLES_SIZE_AT, 4);
    uint64_t bytes_at = read_little_endian(header + BYTES_AT, 4);
    uint64_t bytes_size = read_little_endian(header + BYTES_SIZE_AT, 8);
    if (memcmp(header + MAGIC_AT, magic, 4) != 0 ||
        !range_fits(tables_at, tables_size, range.size) ||
        (bytes_size && !range_fits(bytes_at, bytes_size, range.size)))
        return FAIL_DAMAGED(error, "%s blob has a wrong header", kind);

    *blob = (Blob){pte, kind, .tables_offset = range.offset + tables_at,
                   .raw_bytes = {0, range.offset + bytes_at, bytes_size}};
    const uint8_t *tables = source_view(file, blob->tables_offset, tables_size, arena, error);
    TRY(tables);
    blob->root = flat_root(&blob->buffer, tables, tables_size);
    return true;
}

bool blob_attach_constant(const Blob *blob, FlatTable constant, FileTensor *tensor, Arena *arena,
                          Error *error) {
    const char *key = flat_string(constant, CONSTANT_KEY, arena);
    TRY(key);
    uint64_t offset = MIN(flat_unsigned(constant, CONSTANT_OFFSET, 8), blob->raw_bytes.size);
    FileRange rest = {0, blob->raw_bytes.offset + offset, blob->raw_bytes.size - offset};
    TRY(*key ? attach_named_data(tensor, &blob->pte->named_data, key, error)
             : attach_data(tensor, rest, error));
    tensor->is_cut_from_larger =
        tensor->data.size > 0 && flat_unsigned(constant, CONSTANT_LENGTH, 8) > tensor->data.size;
    return true;
}

bool blob_finish(const Blob *blob, bool is_decoded, Error *error) {
    if (!blob->buffer.damaged) return is_decoded;
    error_clear(error);
    return FAIL_DAMAGED(error, "%s blob points outside itself", blob->kind);
}
