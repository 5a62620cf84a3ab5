#include <stdlib.h>
#include <string.h>

#include "format/flat.h"
#include "support.h"

enum { NUMBER, ABSENT, NAME, SHORTS, CHILDREN, PAST_THE_VTABLE };

/* clang-format off */
static const uint8_t SAMPLE[] = {
    /*  0 */ 20, 0, 0, 0,
    /*  4: the root's vtable */ 14, 0, 20, 0, 4, 0, 0, 0, 8, 0, 12, 0, 16, 0, 0, 0,
    /* 20: the root */ 16, 0, 0, 0, 0xfe, 0xff, 0xff, 0xff, 12, 0, 0, 0, 16, 0, 0, 0, 20, 0, 0, 0,
    /* 40: NAME */ 3, 0, 0, 0, 'a', 'b', 'c', 0,
    /* 48: SHORTS */ 2, 0, 0, 0, 7, 1, 0xfd, 0xff,
    /* 56: CHILDREN */ 1, 0, 0, 0, 4, 0, 0, 0,
    /* 64: a child, with 1.5 */ 0xf4, 0xff, 0xff, 0xff, 0, 0, 0, 0, 0, 0, 0xf8, 0x3f,
    /* 76: its vtable, which comes after it */ 6, 0, 12, 0, 4, 0,
};
/* clang-format on */

/* Reads every field, and says whether all are as in the sample. */
static bool reads_as_sample(FlatTable root) {
    Arena arena = {0};
    FlatVector shorts = flat_vector(root, SHORTS, 2);
    FlatTable child = flat_table_at(flat_vector(root, CHILDREN, FLAT_REFERENCE), 0);
    int wrong = flat_signed(root, NUMBER, 4) != -2;
    wrong += flat_unsigned(root, NUMBER, 2) != 0xfffe;
    wrong += strcmp(flat_string(root, NAME, &arena), "abc") != 0;
    wrong += shorts.count != 2;
    wrong += flat_unsigned_at(shorts, 0) != 263;
    wrong += flat_signed_at(shorts, 1) != -3;
    wrong += flat_double(child, 0) != 1.5;
    arena_free(&arena);
    return wrong == 0;
}

TEST(fields_are_read) {
    FlatBuffer buffer;
    assert_true(reads_as_sample(flat_root(&buffer, SAMPLE, sizeof SAMPLE)));
    assert_false(buffer.damaged);
}

TEST(an_absent_field_is_empty_and_no_damage) {
    Arena arena = {0};
    FlatBuffer buffer;
    FlatTable root = flat_root(&buffer, SAMPLE, sizeof SAMPLE);
    assert_int_equal(flat_unsigned(root, ABSENT, 8), 0);
    assert_int_equal(flat_unsigned(root, PAST_THE_VTABLE, 8), 0);
    assert_int_equal(flat_unsigned(flat_table(root, ABSENT), NUMBER, 4), 0);
    assert_int_equal(flat_vector(root, ABSENT, 4).count, 0);
    assert_string_equal(flat_string(root, ABSENT, &arena), "");
    assert_false(buffer.damaged);
    arena_free(&arena);
}

TEST(an_index_past_a_vector_is_damage) {
    FlatBuffer buffer;
    FlatVector shorts = flat_vector(flat_root(&buffer, SAMPLE, sizeof SAMPLE), SHORTS, 2);
    assert_int_equal(flat_unsigned_at(shorts, 2), 0);
    assert_true(buffer.damaged);
}

TEST(every_truncation_is_damage) {
    for (size_t size = 1; size < sizeof SAMPLE; size++) {
        uint8_t *bytes = malloc(size);
        assert_non_null(bytes);
        FlatBuffer buffer;
        assert_false(reads_as_sample(flat_root(&buffer, memcpy(bytes, SAMPLE, size), size)));
        assert_true(buffer.damaged);
        free(bytes);
    }
}

TEST(no_value_of_any_byte_leads_outside) {
    for (size_t at = 0; at < sizeof SAMPLE; at++) {
        for (int value = 0; value <= UINT8_MAX; value++) {
            uint8_t bytes[sizeof SAMPLE];
            memcpy(bytes, SAMPLE, sizeof bytes);
            bytes[at] = (uint8_t)value;
            FlatBuffer buffer;
            bool is_unchanged = reads_as_sample(flat_root(&buffer, bytes, sizeof bytes));
            assert_false(is_unchanged && buffer.damaged);
        }
    }
}

TEST(decoding_the_same_vector_without_end_is_damage) {
    FlatBuffer buffer;
    FlatTable root = flat_root(&buffer, SAMPLE, sizeof SAMPLE);
    for (int i = 0; i < 10000; i++)
        flat_vector(root, SHORTS, 2);
    assert_true(buffer.damaged);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_are_read),
        cmocka_unit_test(an_absent_field_is_empty_and_no_damage),
        cmocka_unit_test(an_index_past_a_vector_is_damage),
        cmocka_unit_test(every_truncation_is_damage),
        cmocka_unit_test(no_value_of_any_byte_leads_outside),
        cmocka_unit_test(decoding_the_same_vector_without_end_is_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
