/* Bundles, and files of the wrong kind. Each is given in a block of its exact size, for ASan. */
#include <stdlib.h>
#include <string.h>

#include "support.h"

static Error error;

/* The root's offset and the identifier; a vtable of three fields; the table; a vector's length. */
static const uint8_t BUNDLE_START[32] = {20, 0, 0, 0, 'B', 'P', '0', '8', 10, 0, 8, 0, 0, 0,
                                         0,  0, 4, 0, 0,   0,   12,  0,   0,  0, 4, 0, 0, 0};

static File bundle_fashion(void) {
    File program = read_file(FASHION "model.pte");
    File bundle = {.size = sizeof BUNDLE_START + program.size};
    bundle.bytes = malloc(bundle.size);
    assert_non_null(bundle.bytes);
    memcpy(bundle.bytes, BUNDLE_START, sizeof BUNDLE_START);
    memcpy(bundle.bytes + sizeof BUNDLE_START - 4, &(uint32_t){(uint32_t)program.size}, 4);
    memcpy(bundle.bytes + sizeof BUNDLE_START, program.bytes, program.size);
    free(program.bytes);
    return bundle;
}

static pteron_status try_to_open(const void *bytes, size_t size) {
    void *exact = malloc(size);
    assert_non_null(exact);
    memcpy(exact, bytes, size);
    pteron_program *program;
    pteron_program_open(&(pteron_source){.bytes = exact, .size = size}, NULL, &program, &error);
    if (program) pteron_program_check(program, &error);
    pteron_program_release(program);
    free(exact);
    return error.status;
}

TEST(a_bundle_opens_unless_it_is_cut_or_its_way_to_the_program_is_damaged) {
    File bundle = bundle_fashion();
    assert_int_equal(try_to_open(bundle.bytes, bundle.size), PTERON_OK);
    for (size_t size = 1; size < 2 * sizeof BUNDLE_START; size++) {
        try_to_open(bundle.bytes, size);
        assert_error(error, FORMAT, "incomplete download");
    }
    static const size_t ON_THE_WAY[] = {0, 3, 16, 17, 20, 23, 24, 27, 31};
    for (size_t i = 0; i < COUNT_OF(ON_THE_WAY); i++) {
        bundle.bytes[ON_THE_WAY[i]] ^= 0x84;
        assert_int_equal(try_to_open(bundle.bytes, bundle.size), PTERON_ERROR_FORMAT);
        bundle.bytes[ON_THE_WAY[i]] ^= 0x84;
    }
    free(bundle.bytes);
}

TEST(a_file_is_named_once_enough_of_it_is_there) {
    static const char *const CASES[][2] = {
        {"version https://git-lfs", "a Git LFS pointer"},
        {"\xef\xbb\xbf\n<!DocType", "an HTML page"},
        {"PK\3\4 model/data.pkl", "a PyTorch .pt file"},
        {"\x08\x07\x12", "an ONNX model"},
        {"GGUF", "a GGUF model"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        size_t whole = strlen(CASES[i][0]);
        for (size_t size = 1; size <= whole; size++) {
            char *start = malloc(size);
            assert_non_null(start);
            memcpy(start, CASES[i][0], size);
            const pteron_file_kind *kind = pteron_file_identify(start, size);
            assert_int_equal(kind && strcmp(kind->name, CASES[i][1]) == 0, size == whole);
            free(start);
        }
    }
    assert_string_equal(pteron_file_identify(NULL, 0)->name, "empty");
    assert_null(pteron_file_identify("<unk>\ncat\n", 10));
}

TEST(a_page_in_place_of_an_array_is_named) {
    char page[] = "<html><body>Not found</body></html>";
    pteron_npy_parse(page, sizeof page, &(pteron_tensor){0}, &error);
    assert_error(error, FORMAT, "it is an HTML page, not a .npy file; download it again");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bundle_opens_unless_it_is_cut_or_its_way_to_the_program_is_damaged),
        cmocka_unit_test(a_file_is_named_once_enough_of_it_is_there),
        cmocka_unit_test(a_page_in_place_of_an_array_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
