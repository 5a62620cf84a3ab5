#include "picture_file.h"

#include <libexif/exif-data.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { PNG_SIGNATURE_SIZE = 8, PNG_TYPE_AT = 4, PNG_CONTENT_AT = 8, PNG_CHUNK_OVERHEAD = 12 };
enum { JPEG_MARKER = 0xff, JPEG_START_OF_SCAN = 0xda, JPEG_END = 0xd9, JPEG_APP1 = 0xe1 };
enum { JPEG_LENGTH_AT = 2, JPEG_CONTENT_AT = 4 };

static const char EXIF_HEADER[] = {'E', 'x', 'i', 'f', 0, 0};

enum { ORIENTATION_COUNT = 9 };

/* By the value of the tag. */
static const Orientation ORIENTATIONS[ORIENTATION_COUNT] = {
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
    return file.size > 0 && file.data[0] == '\x89';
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

typedef struct JpegOutline {
    Bytes exif; /* the first, from its header on; it has no data if there is none */
    bool has_end;
} JpegOutline;

static bool is_exif(Bytes content) {
    return content.size >= sizeof EXIF_HEADER &&
           memcmp(content.data, EXIF_HEADER, sizeof EXIF_HEADER) == 0;
}

/* Segments before the scan are stepped over, since a thumbnail in one has an end of its own. */
static JpegOutline outline_jpeg(Bytes file) {
    JpegOutline outline = {0};
    bool in_scan = false;
    for (size_t at = 2; at + 2 <= file.size && !outline.has_end; at++) {
        size_t code = big_endian_at(file, at + 1, 1);
        if (big_endian_at(file, at, 1) != JPEG_MARKER || code == JPEG_MARKER) continue;
        outline.has_end = code == JPEG_END;
        in_scan |= code == JPEG_START_OF_SCAN;
        if (in_scan || at + JPEG_CONTENT_AT > file.size) continue;

        size_t start = at + JPEG_CONTENT_AT;
        size_t end = at + JPEG_LENGTH_AT + big_endian_at(file, at + JPEG_LENGTH_AT, 2);
        Bytes content = {file.data + start, start <= end && end <= file.size ? end - start : 0};
        if (code == JPEG_APP1 && !outline.exif.data && is_exif(content)) outline.exif = content;
        at = end - 1;
    }
    return outline;
}

bool picture_file_is_whole(Bytes file) {
    return is_png(file) ? find_png_chunk(file, "IEND").data != NULL : outline_jpeg(file).has_end;
}

static Orientation read_orientation(Bytes block) {
    if (!block.data) return (Orientation){0};
    ExifData *exif =
        exif_data_new_from_data((const unsigned char *)block.data, (unsigned)block.size);
    if (!exif) return (Orientation){0};
    const ExifEntry *tag = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    bool is_short = tag && tag->format == EXIF_FORMAT_SHORT && tag->size >= sizeof(ExifShort);
    ExifShort value = is_short ? exif_get_short(tag->data, exif_data_get_byte_order(exif)) : 0;
    exif_data_unref(exif);
    return ORIENTATIONS[value < ORIENTATION_COUNT ? value : 0];
}

Orientation picture_file_orientation(Bytes file) {
    if (!is_png(file)) return read_orientation(outline_jpeg(file).exif);
    Bytes chunk = find_png_chunk(file, "eXIf");
    if (!chunk.data) return (Orientation){0};

    /* A PNG leaves out the header that libexif looks for. */
    Bytes block = {.size = sizeof EXIF_HEADER + chunk.size};
    block.data = malloc(block.size);
    if (!block.data) return (Orientation){0};
    memcpy(block.data, EXIF_HEADER, sizeof EXIF_HEADER);
    memcpy(block.data + sizeof EXIF_HEADER, chunk.data, chunk.size);
    Orientation orientation = read_orientation(block);
    free(block.data);
    return orientation;
}
