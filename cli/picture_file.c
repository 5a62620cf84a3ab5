#include "picture_file.h"

#include <libexif/exif-data.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "terminal.h"

enum { PNG_SIGNATURE_SIZE = 8, PNG_TYPE_AT = 4, PNG_CONTENT_AT = 8, PNG_CHUNK_OVERHEAD = 12 };
enum { JPEG_MARKER = 0xff, JPEG_START_OF_SCAN = 0xda, JPEG_END = 0xd9 };

/* By the value of the tag. */
static const Orientation ORIENTATIONS[] = {
    [2] = {.mirror_columns = true},
    [3] = {.mirror_rows = true, .mirror_columns = true},
    [4] = {.mirror_rows = true},
    [5] = {.transpose = true},
    [6] = {.mirror_rows = true, .transpose = true},
    [7] = {.mirror_rows = true, .mirror_columns = true, .transpose = true},
    [8] = {.mirror_columns = true, .transpose = true},
};

static size_t big_endian_at(Bytes file, size_t at, size_t width) {
    size_t value = 0;
    for (size_t i = at; i < at + width; i++) {
        value = value << 8 | (uint8_t)file.data[i];
    }
    return value;
}

static bool is_png(Bytes file) {
    return file.data[0] == '\x89';
}

/* The content of the first chunk of a type, which has no data if there is none. */
static Bytes find_png_chunk(Bytes file, const char type[4]) {
    for (size_t at = PNG_SIGNATURE_SIZE; at + PNG_CHUNK_OVERHEAD <= file.size;) {
        size_t size = big_endian_at(file, at, 4);
        if (size > file.size - at - PNG_CHUNK_OVERHEAD) break;
        if (memcmp(file.data + at + PNG_TYPE_AT, type, 4) == 0) {
            return (Bytes){file.data + at + PNG_CONTENT_AT, size};
        }
        at += PNG_CHUNK_OVERHEAD + size;
    }
    return (Bytes){0};
}

/* Segments before the scan are stepped over, since a thumbnail in one has an end of its own. */
static bool jpeg_is_whole(Bytes file) {
    bool in_scan = false;
    for (size_t at = 2; at + 2 <= file.size; at++) {
        size_t code = big_endian_at(file, at + 1, 1);
        if (big_endian_at(file, at, 1) != JPEG_MARKER || code == JPEG_MARKER) continue;
        if (code == JPEG_END) return true;
        in_scan |= code == JPEG_START_OF_SCAN;
        if (!in_scan && at + 4 <= file.size) at += 1 + big_endian_at(file, at + 2, 2);
    }
    return false;
}

bool picture_file_is_whole(Bytes file) {
    return is_png(file) ? find_png_chunk(file, "IEND").data != NULL : jpeg_is_whole(file);
}

static Orientation read_orientation(Bytes jpeg_or_exif) {
    ExifData *exif = exif_data_new_from_data((const unsigned char *)jpeg_or_exif.data,
                                             (unsigned)jpeg_or_exif.size);
    if (!exif) return (Orientation){0};
    const ExifEntry *tag = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    bool is_short = tag && tag->format == EXIF_FORMAT_SHORT && tag->size >= sizeof(ExifShort);
    ExifShort value = is_short ? exif_get_short(tag->data, exif_data_get_byte_order(exif)) : 0;
    exif_data_unref(exif);
    return ORIENTATIONS[value < ARRAY_LENGTH(ORIENTATIONS) ? value : 0];
}

Orientation picture_file_orientation(Bytes file) {
    if (!is_png(file)) return read_orientation(file);
    Bytes chunk = find_png_chunk(file, "eXIf");
    if (!chunk.data) return (Orientation){0};

    /* A PNG leaves out the header that libexif looks for. */
    static const char header[] = {'E', 'x', 'i', 'f', 0, 0};
    Bytes exif = {0};
    bytes_append(&exif, header, sizeof header);
    bytes_append(&exif, chunk.data, chunk.size);
    Orientation orientation = read_orientation(exif);
    free(exif.data);
    return orientation;
}
