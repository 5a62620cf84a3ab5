#include "format/blob.h"

#include <string.h>

#include "format/values.h"

/* The header is packed, so its fields are unaligned. */
enum {
    MAGIC_AT = 4,
    TABLES_AT = 10,
    TABLES_SIZE_AT = 14,
    BYTES_AT = 18,
    BYTES_SIZE_AT = 22,
    HEADER_SIZE = 30
};

bool blob_open(const Source *file, FileRange range, const char *magic, const char *kind,
               Arena *arena, BlobParts *out_parts, Error *error) {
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

    *out_parts = (BlobParts){
        .tables = {0, range.offset + tables_at, tables_size},
        .table_bytes = source_view(file, range.offset + tables_at, tables_size, arena, error),
        .raw_bytes = {0, range.offset + bytes_at, bytes_size},
    };
    return out_parts->table_bytes;
}
