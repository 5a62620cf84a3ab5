#include <math.h>

#include "base/dtype.h"
#include "support.h"

typedef struct Format {
    DType dtype;
    int fraction_bits;
    int bias;
    uint16_t infinity;
} Format;

static const Format FORMATS[] = {{DTYPE_F16, 10, 15, 0x7c00}, {DTYPE_BF16, 7, 127, 0x7f80}};

/* By IEEE 754's formula. For the bits of infinity, that is the next power of two. */
static double magnitude_of(const Format *format, unsigned bits) {
    int exponent = (int)(bits & 0x7fff) >> format->fraction_bits;
    unsigned unit = 1U << format->fraction_bits;
    return ldexp(bits % unit + (exponent ? unit : 0),
                 MAX(exponent, 1) - format->bias - format->fraction_bits);
}

static uint16_t narrow(const Format *format, float value) {
    uint16_t bits;
    assert_int_equal(dtype_convert(format->dtype, &bits, DTYPE_F32, &value, 1), 1);
    return bits;
}

TEST(every_16_bit_float_widens_exactly_and_narrows_back) {
    for (const Format *format = FORMATS; format < FORMATS + COUNT_OF(FORMATS); format++) {
        for (unsigned bits = 0; bits <= UINT16_MAX; bits++) {
            double value = dtype_read_real(format->dtype, &(uint16_t){(uint16_t)bits}, 0);
            unsigned magnitude = bits & 0x7fff;
            if (magnitude > format->infinity) {
                assert_true(isnan(value));
                assert_true((narrow(format, (float)value) & 0x7fff) > format->infinity);
                continue;
            }
            assert_true(fabs(value) ==
                        (magnitude == format->infinity ? INFINITY : magnitude_of(format, bits)));
            assert_int_equal(!!signbit(value), bits >> 15);
            assert_int_equal(narrow(format, (float)value), bits);
        }
    }
}

TEST(narrowing_goes_to_the_nearest_and_ties_to_even) {
    for (const Format *format = FORMATS; format < FORMATS + COUNT_OF(FORMATS); format++) {
        for (unsigned low = 0; low < format->infinity; low++) {
            float tie = (float)((magnitude_of(format, low) + magnitude_of(format, low + 1)) / 2);
            assert_int_equal(narrow(format, tie), low + low % 2);
            assert_int_equal(narrow(format, nextafterf(tie, 0)), low);
            assert_int_equal(narrow(format, -nextafterf(tie, INFINITY)), 0x8000 + low + 1);
        }
    }
}

TEST(integers_convert_up_to_the_first_that_does_not_fit) {
    static const struct {
        DType dtype;
        int64_t lowest, highest;
    } RANGES[] = {
        {DTYPE_BOOL, 0, 1},         {DTYPE_I8, -128, 127},      {DTYPE_U8, 0, 255},
        {DTYPE_U16, 0, 65535},      {DTYPE_I16, -32768, 32767}, {DTYPE_I32, INT32_MIN, INT32_MAX},
        {DTYPE_U32, 0, UINT32_MAX},
    };
    for (size_t i = 0; i < COUNT_OF(RANGES); i++) {
        DType dtype = RANGES[i].dtype;
        int64_t wide[] = {RANGES[i].lowest, RANGES[i].highest, RANGES[i].highest + 1,
                          RANGES[i].lowest - 1};
        uint8_t bytes[1 + sizeof wide];
        uint8_t *unaligned = bytes + 1;
        assert_int_equal(dtype_convert(dtype, unaligned, DTYPE_I64, wide + 3, 1), 0);
        assert_int_equal(dtype_convert(dtype, unaligned, DTYPE_I64, wide, 4), 2);
        assert_true(dtype_read_integer(dtype, unaligned, 0) == wide[0]);
        assert_true(dtype_read_real(dtype, unaligned, 1) == (double)wide[1]);
    }
}

TEST(a_huge_unsigned_integer_is_not_taken_for_a_negative_one) {
    int32_t narrowed;
    assert_int_equal(dtype_convert(DTYPE_I32, &narrowed, DTYPE_U64, &(uint64_t){UINT64_MAX}, 1), 0);
}

TEST(any_byte_but_zero_is_true) {
    int32_t words[3];
    assert_int_equal(dtype_convert(DTYPE_I32, words, DTYPE_BOOL, (uint8_t[]){0, 1, 255}, 3), 3);
    assert_memory_equal(words, ((int32_t[]){0, 1, 1}), sizeof words);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_16_bit_float_widens_exactly_and_narrows_back),
        cmocka_unit_test(narrowing_goes_to_the_nearest_and_ties_to_even),
        cmocka_unit_test(integers_convert_up_to_the_first_that_does_not_fit),
        cmocka_unit_test(a_huge_unsigned_integer_is_not_taken_for_a_negative_one),
        cmocka_unit_test(any_byte_but_zero_is_true),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
