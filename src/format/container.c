#include "format/container.h"

#include <string.h>

enum { HEADER_SIZE = 48, IDENTIFIER_AT = 4, EXTENSION_AT = 8 };
enum { PTE_TABLES_SIZE_AT = 16, PTE_SEGMENT_BASE_AT = 24 };
enum { PTD_TABLES_AT = 16, PTD_TABLES_SIZE_AT = 24, PTD_SEGMENT_BASE_AT = 32 };

/* Fields, as program.fbs and flat_tensor.fbs order them. */
enum { PROGRAM_SEGMENTS = 4, PROGRAM_NAMED_DATA = 7 };
enum { FLAT_TENSOR_SEGMENTS = 1, FLAT_TENSOR_NAMED_DATA };
enum { SEGMENT_OFFSET, SEGMENT_SIZE };
enum { NAMED_KEY, NAMED_SEGMENT };

typedef struct Format {
    const char *identifier;
    const char *name;
    const char *fix; /* for a file of another format */
} Format;

static const Format PTE = {"ET12", "a .pte file",
                           "pass a .pte file, which pteron.export makes from a PyTorch model"};
static const Format PTD = {"FT01", "a .ptd file", "pass a .ptd file exported with the model"};

static bool has_magic(const uint8_t *header, size_t at, const char *magic) {
    return memcmp(header + at, magic, strlen(magic)) == 0;
}

static bool read_header(const Source *source, const Format *format, uint8_t header[HEADER_SIZE],
                        Error *error) {
    memset(header, 0, HEADER_SIZE);
    TRY(source_read(source, 0, (size_t)MIN(source->size, HEADER_SIZE), header, error));
    if (has_magic(header, IDENTIFIER_AT, format->identifier) || source->size < EXTENSION_AT)
        return source_require(source, 0, HEADER_SIZE, error);
    return source_fail_wrong_kind(source, format->name, format->fix, error);
}

FileRange container_segment(const Container *container, uint64_t index) {
    FlatTable segment = flat_table_at(container->segments, index);
    return (FileRange){container->file,
                       container->segment_base + flat_unsigned(segment, SEGMENT_OFFSET, 8),
                       flat_unsigned(segment, SEGMENT_SIZE, 8)};
}

static bool index_segments(Container *container, int segments_field, int named_field, Table *named,
                           Arena *arena, Error *error) {
    container->segments = flat_vector(container->root, segments_field, FLAT_REFERENCE);
    for (uint32_t i = container->segments.count; i-- > 0;) {
        FileRange segment = container_segment(container, i);
        if (segment.size)
            TRY(source_require(container->source, segment.offset, segment.size, error));
    }

    FlatVector entries = flat_vector(container->root, named_field, FLAT_REFERENCE);
    for (uint32_t i = 0; i < entries.count; i++) {
        FlatTable entry = flat_table_at(entries, i);
        const char *key = flat_string(entry, NAMED_KEY, arena);
        FileRange *range = ARENA_NEW(arena, FileRange, 1);
        TRY(key && range);
        *range = container_segment(container, flat_unsigned(entry, NAMED_SEGMENT, 4));
        if (!table_get(named, key, strlen(key)))
            TRY(table_put(arena, named, key, strlen(key), range));
    }
    return !container->buffer.damaged || source_fail_damaged(container->source, error);
}

static bool read_tables(Container *container, uint64_t size, Arena *arena, Error *error) {
    const uint8_t *bytes = source_view(container->source, 0, size, arena, error);
    TRY(bytes);
    container->root = flat_root(&container->buffer, bytes, size);
    return true;
}

bool container_open_pte(Container *container, const Source *source, Table *named, Arena *arena,
                        Error *error) {
    *container = (Container){.source = source};
    uint8_t header[HEADER_SIZE];
    TRY(read_header(source, &PTE, header, error));

    /* A program with no bytes in segments has no extended header. */
    uint64_t size = source->size;
    if (has_magic(header, EXTENSION_AT, "eh00")) {
        size = read_little_endian(header + PTE_TABLES_SIZE_AT, 8);
        container->segment_base = read_little_endian(header + PTE_SEGMENT_BASE_AT, 8);
    }
    TRY(read_tables(container, size, arena, error));
    return index_segments(container, PROGRAM_SEGMENTS, PROGRAM_NAMED_DATA, named, arena, error);
}

bool container_open_ptd(Container *container, uint64_t file, const Source *source, Table *named,
                        Arena *arena, Error *error) {
    *container = (Container){.file = file, .source = source};
    uint8_t header[HEADER_SIZE];
    TRY(read_header(source, &PTD, header, error));

    uint64_t size = read_little_endian(header + PTD_TABLES_AT, 8) +
                    read_little_endian(header + PTD_TABLES_SIZE_AT, 8);
    container->segment_base = read_little_endian(header + PTD_SEGMENT_BASE_AT, 8);
    TRY(read_tables(container, size, arena, error));
    return index_segments(container, FLAT_TENSOR_SEGMENTS, FLAT_TENSOR_NAMED_DATA, named, arena,
                          error);
}

bool attach_named_data(FileTensor *tensor, const Table *named, const char *key, Error *error) {
    const FileRange *range = table_get(named, key, strlen(key));
    if (range) return attach_data(tensor, *range, error);
    tensor->missing_key = key;
    return attach_data(tensor, (FileRange){.size = UINT64_MAX}, error);
}
