#include "runtime/conversion.h"

#include <math.h>
#include <string.h>

enum { PIECE_ELEMENTS = 1 << 18 };

static bool fit_halves(DType from, const uint8_t *raw, size_t count, Error *error) {
    for (size_t i = 0; i < count; i++) {
        double value = dtype_read_real(from, raw, i);
        if (isfinite(value) && fabs(value) >= SMALLEST_BEYOND_HALF)
            return FAIL(error, ARGUMENT,
                        "a cache starts with %g, which is too large for 16 bits; load without half "
                        "precision or a half cache",
                        value);
    }
    return true;
}

static bool convert(const Conversion *c, const uint8_t *raw, uint8_t *converted, size_t count,
                    Error *error) {
    if (c->to == DTYPE_F16) TRY(fit_halves(c->from, raw, count, error));
    size_t done = dtype_convert(c->to, converted, c->from, raw, count);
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
