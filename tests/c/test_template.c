#include <string.h>

#include "kernels/template.h"
#include "support.h"

static Error error;

static void assert_expands(const char *template, const char *expected) {
    Text text = {0};
    assert_true(template_expand(template, &text, &error));
    assert_string_equal(text_string(&text), expected);
    text_free(&text);
}

TEST(names_are_replaced_by_their_latest_word) {
    assert_expands("#set a x\n${a}${a} {a}\n#set a ${a}y\n${a}", "xx {a}\nxy");
    assert_expands("#const N 12\n${N}\n", "const N = 12u;\n12\n");
}

TEST(the_first_true_branch_is_taken) {
    assert_expands("#set a 0\n#if a\n1\n#elif unset\n2\n#else\n3\n#end\n4\n", "3\n4\n");
    assert_expands("#set a x\n#if a == y\n1\n#elif a != y\n2\n#elif a\n3\n#end\n", "2\n");
    assert_expands("#set a x\n#if a != x\n1\n#elif a == x\n2\n#else\n3\n#end\n", "2\n");
}

TEST(a_branch_that_is_not_taken_has_no_effect) {
    assert_expands("#set a 1\n#if unset\n${unset}\n#set a 2\n#include missing\n"
                   "#if a\n1\n#else\n2\n#end\n#for i 2\n3\n#end\n#end\n${a}\n",
                   "1\n");
}

TEST(loops_nest_and_count_from_zero) {
    assert_expands("#set n 2\n#for i n\n#for k 3\n#if k != 1\n${i}${k}\n#end\n#end\n#end\n",
                   "00\n02\n10\n12\n");
    assert_expands("#set i outer\n#for i 0\n1\n#end\n#for i 1\n#end\n${i}", "outer");
}

TEST(an_include_has_its_own_names) {
    Text text = {0};
    assert_true(template_expand("#set t end\n#include either_type t=q T=Q\n${t}", &text, &error));
    assert_non_null(strstr(text.chars, "fn add_q(a: Q, b: Q)"));
    assert_string_equal(text.chars + text.length - 4, "\nend");
    text_free(&text);
}

TEST(an_unknown_name_or_file_is_reported) {
    Text text = {0};
    assert_false(template_expand("${nothing}\n", &text, &error));
    assert_error(error, UNSUPPORTED, "unknown name 'nothing'");
    assert_false(template_expand("#include nowhere\n", &text, &error));
    assert_error(error, UNSUPPORTED, "unknown file 'nowhere'");
    text_free(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_replaced_by_their_latest_word),
        cmocka_unit_test(the_first_true_branch_is_taken),
        cmocka_unit_test(a_branch_that_is_not_taken_has_no_effect),
        cmocka_unit_test(loops_nest_and_count_from_zero),
        cmocka_unit_test(an_include_has_its_own_names),
        cmocka_unit_test(an_unknown_name_or_file_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
