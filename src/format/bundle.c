#include "format/bundle.h"

#include <string.h>

#include "format/flat.h"

enum { IDENTIFIER_AT = 4, HEADER_SIZE = 8 };
/* `program` is the third field of bundled_program_schema.fbs, so this is its slot in the vtable. */
enum { PROGRAM_SLOT_AT = 8, SLOT_SIZE = 2 };

/* flat.h reads only from memory, and a bundle is as large as its weights. After a failure, which
 * `error` keeps, this gives zero. */
static uint64_t number_at(const Source *source, uint64_t at, int width, Error *error) {
    uint8_t bytes[FLAT_REFERENCE];
    bool is_read = source_read(source, at, (size_t)width, bytes, error);
    return is_read ? read_little_endian(bytes, width) : 0;
}

bool bundle_unwrap(Source *source, Error *error) {
    uint8_t header[HEADER_SIZE];
    if (source->size < HEADER_SIZE) return true;
    TRY(source_read(source, 0, HEADER_SIZE, header, error));
    if (memcmp(header + IDENTIFIER_AT, "BP08", 4) != 0) return true;

    uint64_t table = read_little_endian(header, FLAT_REFERENCE);
    uint64_t vtable = table - (uint64_t)(int32_t)number_at(source, table, FLAT_REFERENCE, error);
    bool has_slot = number_at(source, vtable, SLOT_SIZE, error) >= PROGRAM_SLOT_AT + SLOT_SIZE;
    uint64_t offset = has_slot ? number_at(source, vtable + PROGRAM_SLOT_AT, SLOT_SIZE, error) : 0;
    if (!offset)
        return FAIL(error, FORMAT, "%s is a bundle with no program in it; export it again",
                    source->name);
    uint64_t vector = table + offset + number_at(source, table + offset, FLAT_REFERENCE, error);
    uint64_t size = number_at(source, vector, FLAT_REFERENCE, error);
    return !error_is_set(error) && source_narrow(source, vector + FLAT_REFERENCE, size, error);
}
