/* Arenas, lists, tables, text, errors and checked arithmetic. */
#include <stdalign.h>
#include <string.h>

#include "base/shape_text.h"
#include "base/table.h"
#include "base/text.h"
#include "support.h"

TEST(an_arena_gives_zeroed_aligned_memory_that_never_overlaps) {
    enum { COUNT = 200 };
    Arena arena = {0};
    uint8_t *blocks[COUNT];
    size_t sizes[COUNT];
    for (int i = 0; i < COUNT; i++) {
        sizes[i] = random_below(i % 10 ? 3000 : 200000);
        blocks[i] = arena_alloc(&arena, sizes[i], 1);
        assert_non_null(blocks[i]);
        assert_int_equal((uintptr_t)blocks[i] % alignof(max_align_t), 0);
        for (size_t at = 0; at < sizes[i]; at++)
            assert_int_equal(blocks[i][at], 0);
        memset(blocks[i], i + 1, sizes[i]);
    }
    for (int i = 0; i < COUNT; i++)
        for (size_t at = 0; at < sizes[i]; at++)
            assert_int_equal(blocks[i][at], i + 1);
    arena_free(&arena);
    assert_int_equal(arena.block_count, 0);
}

TEST(an_arena_refuses_a_size_that_overflows) {
    Arena arena = {0};
    assert_null(arena_alloc(&arena, SIZE_MAX / 4 + 2, 4));
    assert_non_null(arena_alloc(&arena, 0, 4));
    assert_string_equal(arena_copy(&arena, "abcdef", 3), "abc");
    arena_free(&arena);
}

TEST(a_list_keeps_its_items_as_it_grows) {
    Arena arena = {0};
    LIST(int) squares = {0};
    for (int i = 0; i < 30000; i++)
        assert_true(LIST_PUSH(&arena, &squares, i * i));
    assert_int_equal(squares.count, 30000);
    for (int i = 0; i < 30000; i++)
        assert_int_equal(squares.items[i], i * i);
    arena_free(&arena);
}

TEST(a_table_finds_what_was_put_and_nothing_else) {
    static char values[5000];
    Arena arena = {0};
    Table table = {0};
    assert_null(table_get(&table, "a", 1));
    for (size_t key = 0; key < sizeof values; key += 2)
        assert_true(table_put(&arena, &table, &key, sizeof key, &values[key]));
    for (size_t key = 0; key < sizeof values; key++)
        assert_ptr_equal(table_get(&table, &key, sizeof key), key % 2 ? NULL : &values[key]);
    arena_free(&arena);
}

TEST(a_table_tells_keys_apart_by_length_and_replaces_values) {
    static char zeros[20];
    Arena arena = {0};
    Table table = {0};
    for (size_t size = 0; size < sizeof zeros; size++)
        assert_true(table_put(&arena, &table, zeros, size, &table) &&
                    table_put(&arena, &table, zeros, size, &zeros[size]));
    assert_int_equal(table.count, sizeof zeros);
    for (size_t size = 0; size < sizeof zeros; size++)
        assert_ptr_equal(table_get(&table, zeros, size), &zeros[size]);
    arena_free(&arena);
}

TEST(text_grows_to_hold_what_is_printed) {
    Text text = {0};
    assert_string_equal(text_string(&text), "");
    text_append(&text, "abc", 2);
    text_printf(&text, "%5000d", 7);
    assert_int_equal(strlen(text_string(&text)), 5002);
    assert_memory_equal(text.chars, "ab ", 3);
    assert_string_equal(text.chars + 5000, " 7");
    text_free(&text);
}

TEST(filling_gives_what_printing_does_at_every_length) {
    Text word = {0};
    for (int length = 0; length < 200; length++) {
        Text filled = {0};
        Text printed = {0};
        text_fill(&filled, "%s%c, %d %s.", text_string(&word), 'x', -length, "%d");
        text_printf(&printed, "%s%c, %d %s.", text_string(&word), 'x', -length, "%d");
        assert_string_equal(filled.chars, printed.chars);
        text_free(&filled);
        text_free(&printed);
        text_append(&word, "a", 1);
    }
    text_free(&word);
}

TEST(the_longest_shape_fits_its_text) {
    const int64_t n = INT64_MIN;
    assert_int_equal(strlen(shape_text(COUNTED_SIZES(n, n, n, n, n, n, n, n)).chars), 8 * 22);
    assert_string_equal(shape_text(COUNTED_SIZES(1, 3, 224)).chars, "[1, 3, 224]");
    assert_string_equal(shape_text(NULL, 0).chars, "[]");
}

TEST(an_error_keeps_its_first_cause_and_never_overflows) {
    Error error = {0};
    error_set(&error, PTERON_ERROR_IO, "cause %d", 1);
    error_set(&error, PTERON_ERROR_FORMAT, "consequence");
    error_prepend(&error, "file: ");
    error_append(&error, "; fix%9000s", "");
    error_prepend(&error, "method: ");
    assert_int_equal(strlen(error.message), sizeof error.message - 1);
    assert_error(error, IO, "method: file: cause 1; fix");

    error_prepend(&error, "silent: ");
    assert_error(error, MEMORY, "silent: host memory ran out");
}

TEST(arithmetic_on_sizes_stops_at_the_ends) {
    assert_true(saturating_add(INT64_MAX, 1) == INT64_MAX);
    assert_true(saturating_add(INT64_MIN, -1) == INT64_MIN);
    assert_true(saturating_sub(0, INT64_MIN) == INT64_MAX);
    assert_true(saturating_mul(INT64_MAX, -2) == INT64_MIN);
    assert_true(product_of(COUNTED_SIZES(INT32_MAX, INT32_MAX, INT32_MAX)) == INT64_MAX);
    assert_true(product_of(COUNTED_SIZES(INT64_MAX, 2, 0)) == 0);
    assert_true(range_fits(4, 6, 10));
    assert_false(range_fits(4, 7, 10));
    assert_false(range_fits(UINT64_MAX, 2, 10));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_arena_gives_zeroed_aligned_memory_that_never_overlaps),
        cmocka_unit_test(an_arena_refuses_a_size_that_overflows),
        cmocka_unit_test(a_list_keeps_its_items_as_it_grows),
        cmocka_unit_test(a_table_finds_what_was_put_and_nothing_else),
        cmocka_unit_test(a_table_tells_keys_apart_by_length_and_replaces_values),
        cmocka_unit_test(text_grows_to_hold_what_is_printed),
        cmocka_unit_test(filling_gives_what_printing_does_at_every_length),
        cmocka_unit_test(the_longest_shape_fits_its_text),
        cmocka_unit_test(an_error_keeps_its_first_cause_and_never_overflows),
        cmocka_unit_test(arithmetic_on_sizes_stops_at_the_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
