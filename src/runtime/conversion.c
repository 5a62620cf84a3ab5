#include "runtime/conversion.h"

#include <math.h>
#include <string.h>

enum { PIECE_ELEMENTS = 1 << 18 };

enum { ESCAPE = 0x7c00, ESCAPED_DIGITS = 10 };

/* As as_escaped does in narrow.wgsl, for a quad that is too large or too small for halves. */
static void escape_quad(const float x[4], uint8_t *halves) {
    float peak = 0;
    for (int i = 0; i < 4; i++) {
        if (!isfinite(x[i])) return;
        peak = fmaxf(peak, fabsf(x[i]));
    }
    if (peak == 0 || (peak >= 0x1p-15F && peak <= 0x1.ffcp15F)) return;
    int exponent = MAX(ilogbf(peak) + 127, ESCAPED_DIGITS + 1);
    uint32_t words[2] = {(uint32_t)(ESCAPE + exponent)};
    for (int i = 0; i < 4; i++) {
        long units = lrintf(ldexpf(x[i], 127 + ESCAPED_DIGITS - exponent));
        uint32_t integer = (uint32_t)MIN(MAX(units, -2047), 2047);
        words[0] |= (integer & 0xf) << (16 + 4 * i);
        words[1] |= (integer >> 4 & 0xff) << (8 * i);
    }
    memcpy(halves, words, sizeof words);
}

/* Only a cache is rounded to halves on the host, and it keeps the range of float32. */
static void escape_quads(DType from, const uint8_t *raw, uint8_t *halves, size_t count) {
    for (size_t i = 0; i + 4 <= count; i += 4) {
        float quad[4];
        dtype_convert(DTYPE_F32, quad, from, raw + dtype_bytes(from, (int64_t)i), 4);
        escape_quad(quad, halves + 2 * i);
    }
}

static bool convert(const Conversion *c, const uint8_t *raw, uint8_t *converted, size_t count,
                    Error *error) {
    size_t done = dtype_convert(c->to, converted, c->from, raw, count);
    if (c->to == DTYPE_F16) escape_quads(c->from, raw, converted, count);
    return done == count ||
           FAIL(error, UNSUPPORTED, "a constant does not fit an int64; keep it below 2^63");
}

static int64_t elements_left(const Conversion *c) {
    return (int64_t)(c->range.size / dtype_bytes(c->from, 1)) - c->done;
}

bool conversion_is_done(const Conversion *conversion) {
    return elements_left(conversion) == 0;
}

bool convert_next_piece(const Pte *pte, Conversion *conversion, HostBuffer *scratch,
                        Piece *out_piece, Error *error) {
    Conversion *c = conversion;
    int64_t count = MIN(elements_left(c), PIECE_ELEMENTS);
    size_t capacity = sizeof(uint64_t) * (size_t)count;
    TRY(host_buffer_reserve(scratch, 2 * capacity, &(uint64_t){0}));
    uint8_t *raw = scratch->data;
    uint8_t *bytes = c->to == c->from ? raw : raw + capacity;
    FileRange range = {c->range.file, c->range.offset + dtype_bytes(c->from, c->done),
                       dtype_bytes(c->from, count)};
    TRY(pte_read(pte, range, raw, error));
    if (c->to != c->from) TRY(convert(c, raw, bytes, (size_t)count, error));

    size_t size = (size_t)dtype_bytes(c->to, count);
    *out_piece = (Piece){dtype_bytes(c->to, c->done), bytes, (size_t)round_up(size, 4)};
    memset(bytes + size, 0, out_piece->size - size);
    c->done += count;
    return true;
}
