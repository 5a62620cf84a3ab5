#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

static Error error;

/* Parses a file of version 1.0 or 2.0 with this dictionary, whose data are the bytes 0 to 23. */
static pteron_tensor parse(int version, const char *dictionary) {
    static uint8_t bytes[256];
    memset(bytes, 0, sizeof bytes);
    (void)snprintf((char *)bytes, sizeof bytes, "\x93NUMPY%c", version);
    bytes[8] = (uint8_t)strlen(dictionary);
    uint8_t *end = (uint8_t *)stpcpy((char *)bytes + (version == 1 ? 10 : 12), dictionary);
    for (uint8_t i = 0; i < 24; i++)
        *end++ = i;
    pteron_tensor tensor;
    pteron_npy_parse(bytes, (size_t)(end - bytes), &tensor, &error);
    return tensor;
}

TEST(a_file_that_numpy_wrote_is_read) {
    File file = read_file(FASHION "ankle_boot.npy");
    pteron_tensor tensor;
    assert_int_equal(pteron_npy_parse(file.bytes, file.size, &tensor, NULL), PTERON_OK);
    assert_int_equal(tensor.dtype, PTERON_FLOAT32);
    assert_int_equal(tensor.rank, 4);
    assert_memory_equal(tensor.shape, SIZES(1, 1, 28, 28), 4 * sizeof(int64_t));
    assert_ptr_equal(tensor.data, file.bytes + 128);
    assert_int_equal(tensor.size, 28 * 28 * 4);

    for (size_t size = file.size - 1; size > 0; size--) {
        file.bytes = realloc(file.bytes, size); /* NOLINT(bugprone-suspicious-realloc-usage) */
        pteron_npy_parse(file.bytes, size, &tensor, &error);
        assert_error(error, FORMAT, ".npy");
    }
    free(file.bytes);
}

TEST(a_scalar_and_an_empty_array_are_read) {
    pteron_tensor scalar = parse(2, "{'descr': '<i8', 'fortran_order': False, 'shape': (), }");
    assert_no_error(error);
    assert_true(scalar.dtype == PTERON_INT64 && scalar.rank == 0 && scalar.size == 8);
    pteron_tensor empty = parse(1, "{'descr': '|b1', 'fortran_order': True, 'shape': (3, 0), }");
    assert_no_error(error);
    assert_true(empty.dtype == PTERON_BOOL && empty.rank == 2 && empty.size == 0);
}

TEST(other_orders_of_bytes_and_axes_are_undone) {
    pteron_tensor big = parse(1, "{'descr': '>u4', 'fortran_order': False, 'shape': (2,), }");
    assert_memory_equal(big.data, ((uint8_t[]){3, 2, 1, 0, 7, 6, 5, 4}), 8);
    pteron_tensor columns = parse(1, "{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3, 2)}");
    assert_memory_equal(columns.data, ((uint8_t[]){0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11}), 12);
}

TEST(what_cannot_be_a_tensor_is_refused) {
    static const char *const CASES[][2] = {
        {"{'descr': '<c8', 'shape': (1,)}", "astype"},
        {"{'descr': '<f16', 'shape': (1,)}", "astype"},
        {"{'descr': [('a', '<f4')], 'shape': (1,)}", "astype"},
        {"{'descr': '<f4'}", "damaged"},
        {"{'descr': '<f4', 'shape': (-1,)}", "damaged"},
        {"{'descr': '<f4', 'shape': (1, 2", "damaged"},
        {"{'descr': '<f4', 'shape': (1, 1, 1, 1, 1, 1, 1, 1, 1)}", "more than 8 axes"},
        {"{'descr': '<f4', 'shape': (4294967296, 4294967296)}", "truncated"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        parse(1, CASES[i][0]);
        assert_error(error, FORMAT, CASES[i][1]);
    }
}

TEST(a_header_is_written_as_the_format_says) {
    char header[PTERON_NPY_HEADER_CAPACITY];
    size_t size;
    pteron_tensor tensor = {PTERON_INT16, 1, {5}};
    assert_int_equal(pteron_npy_header(&tensor, header, &size, NULL), PTERON_OK);
    assert_int_equal(size, 128);
    const char start[] =
        "\x93NUMPY\1\0\x76\0{'descr': '<i2', 'fortran_order': False, 'shape': (5,)} ";
    assert_memory_equal(header, start, sizeof start - 1);
    assert_int_equal(header[127], '\n');

    const int64_t n = INT64_MIN;
    tensor = (pteron_tensor){PTERON_FLOAT64, 8, {n, n, n, n, n, n, n, n}};
    assert_int_equal(pteron_npy_header(&tensor, header, &size, NULL), PTERON_OK);
    assert_int_equal(size, PTERON_NPY_HEADER_CAPACITY);

    tensor.dtype = PTERON_BFLOAT16;
    pteron_npy_header(&tensor, header, &size, &error);
    assert_error(error, ARGUMENT, "float32");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_that_numpy_wrote_is_read),
        cmocka_unit_test(a_scalar_and_an_empty_array_are_read),
        cmocka_unit_test(other_orders_of_bytes_and_axes_are_undone),
        cmocka_unit_test(what_cannot_be_a_tensor_is_refused),
        cmocka_unit_test(a_header_is_written_as_the_format_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
