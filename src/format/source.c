#include "format/source.h"

#include <inttypes.h>
#include <string.h>

#include "base/file_kind.h"
#include "base/numbers.h"

static bool fail_to_read(const Source *source, const char *cause, Error *error) {
    return FAIL(error, IO, "cannot read %s: %s; check %s", source->name, cause,
                source->file ? "its disk, and that nothing is writing to it"
                             : "the path and its permissions");
}

bool source_open(Source *source, const pteron_source *from, Arena *arena, Error *error) {
    *source = (Source){0};
    if (!from || (!from->path && !from->bytes))
        return FAIL(error, ARGUMENT, "no file was given; pass a path or bytes");
    const char *name = from->path ? from->path : "the file in memory";
    TRY(source->name = arena_string(arena, name));
    if (from->bytes) {
        source->bytes = from->bytes;
        source->size = from->size;
        return true;
    }
    const char *cause = file_open(name, &source->file);
    if (cause) return fail_to_read(source, cause, error);
    source->stamp = file_stamp(source->file);
    source->size = source->stamp.size;
    return true;
}

void source_close(Source *source) {
    file_close(source->file);
    source->file = NULL;
}

bool source_narrow(Source *source, uint64_t offset, uint64_t size, Error *error) {
    TRY(source_require(source, offset, size, error));
    if (source->bytes) source->bytes += offset;
    source->start += offset;
    source->size = size;
    return true;
}

bool source_fail_damaged(const Source *source, Error *error) {
    return FAIL(
        error, FORMAT,
        "%s is truncated or damaged, like an incomplete download; download or export it again",
        source->name);
}

bool source_fail_wrong_kind(const Source *source, const char *wanted, const char *fix,
                            Error *error) {
    uint8_t start[PTERON_FILE_START_BYTES];
    size_t size = (size_t)MIN(source->size, sizeof start);
    if (source_read(source, 0, size, start, error))
        error_set_wrong_kind(error, source->name, start, size, wanted, fix);
    return false;
}

bool source_require(const Source *source, uint64_t offset, uint64_t size, Error *error) {
    if (range_fits(offset, size, source->size)) return true;
    return FAIL(error, FORMAT,
                "%s is truncated, like an incomplete download: it has %" PRIu64
                " bytes and needs at least %" PRIu64 "; download or export it again",
                source->name, source->size, MAX(offset + size, MAX(offset, size)));
}

/* One that was only moved, replaced or protected still holds the same bytes. */
static bool was_overwritten(const Source *source) {
    FileStamp then = source->stamp;
    FileStamp now = file_stamp(source->file);
    return now.size != then.size || now.written != then.written ||
           (now.touched != then.touched && now.attributes == then.attributes &&
            file_exists(source->name));
}

static bool read_weight(const Source *source, uint64_t offset, size_t size, void *into,
                        Error *error) {
    const char *cause =
        source->weights->read_weight(source->weights->context, source->name, offset, size, into);
    return !cause || FAIL(error, IO,
                          "cannot read the weight '%s': %s; pass every .ptd that was exported with "
                          "the program",
                          source->name, cause);
}

bool source_read(const Source *source, uint64_t offset, size_t size, void *into, Error *error) {
    TRY(source_require(source, offset, size, error));
    if (source->bytes) {
        memcpy(into, source->bytes + offset, size);
        return true;
    }
    if (source->weights) return read_weight(source, offset, size, into, error);
    const char *cause = file_read_at(source->file, source->start + offset, size, into);
    if (cause && !*cause) return error_set_not_yet(error);
    if (was_overwritten(source))
        return FAIL(error, IO, "%s was overwritten after it was opened; load it again",
                    source->name);
    return !cause || fail_to_read(source, cause, error);
}

const uint8_t *source_view(const Source *source, uint64_t offset, uint64_t size, Arena *arena,
                           Error *error) {
    if (!source_require(source, offset, size, error)) return NULL;
    if (source->bytes) return source->bytes + offset;
    uint8_t *bytes = size <= SIZE_MAX / 2 ? ARENA_NEW(arena, uint8_t, (size_t)size) : NULL;
    return bytes && source_read(source, offset, (size_t)size, bytes, error) ? bytes : NULL;
}
