#include "runtime/conversion.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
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
    return done == count || FAIL(error, UNSUPPORTED,
                                 "a constant holds %" PRId64
                                 ", which does not fit the signed 32 bits in which a GPU "
                                 "holds integers; keep the model's integers within that range",
                                 dtype_read_integer(c->from, raw, done));
}

static bool convert_piece(const Pte *pte, const Conversion *c, int64_t first, int64_t count,
                          uint8_t *raw, uint8_t *converted, Error *error) {
    FileRange range = c->range;
    range.offset += dtype_bytes(c->from, first);
    range.size = dtype_bytes(c->from, count);
    TRY(pte_read(pte, range, raw, error));
    if (c->to != c->from) TRY(convert(c, raw, converted, (size_t)count, error));

    uint8_t *bytes = c->to == c->from ? raw : converted;
    size_t size = (size_t)dtype_bytes(c->to, count);
    size_t padded = (size_t)round_up(size, 4);
    memset(bytes + size, 0, padded - size);
    return c->take(c->context, (Piece){dtype_bytes(c->to, first), bytes, padded});
}

bool convert_constant(const Pte *pte, const Conversion *conversion, Error *error) {
    int64_t count = (int64_t)(conversion->range.size / dtype_bytes(conversion->from, 1));
    size_t capacity = sizeof(uint64_t) * (size_t)MIN(count + 1, PIECE_ELEMENTS);
    uint8_t *scratch = malloc(2 * capacity);
    bool converted = scratch != NULL;
    for (int64_t first = 0; converted && first < count; first += PIECE_ELEMENTS)
        converted = convert_piece(pte, conversion, first, MIN(count - first, PIECE_ELEMENTS),
                                  scratch, scratch + capacity, error);
    free(scratch);
    return converted;
}
