/* A damaged file gives a sentence or a run, and never a crash. */
#include <stdlib.h>
#include <string.h>

#include "rig.h"

enum { MUTANTS = 1500, TABLES_SIZE_AT = 16, MAX_OUTPUTS = 4 };

TEST(every_truncation_is_called_one) {
    File file = read_file(FASHION "model.pte");
    uint8_t *block = malloc(file.size);
    assert_non_null(block);
    for (size_t size = 0; size < file.size; size++) {
        /* It ends where the block does, so that the sanitizer sees a read past it. */
        pteron_source source = {NULL, memcpy(block + file.size - size, file.bytes, size), size};
        pteron_program *program;
        Error error;
        pteron_program_open(&source, NULL, &program, &error);
        assert_error(error, FORMAT, "truncated");
    }
    free(block);
    free(file.bytes);
}

static void try_to_run(pteron_device *device, File file, const pteron_tensor *input, Error *error) {
    pteron_program *program = NULL;
    pteron_model *model = NULL;
    pteron_session *session = NULL;
    const pteron_method_info *method;
    pteron_tensor outputs[MAX_OUTPUTS] = {0};
    if (!pteron_program_open(&(pteron_source){NULL, file.bytes, file.size}, NULL, &program,
                             error) &&
        !pteron_program_find_method(program, NULL, &method, error) &&
        !pteron_model_load(device, program, NULL, &model, error) &&
        !pteron_session_create(model, &session, error))
        pteron_session_run(session, NULL, input, 1, outputs,
                           MIN(method->output_count, (size_t)MAX_OUTPUTS), error);
    pteron_session_release(session);
    pteron_model_release(model);
    pteron_program_release(program);
}

/* Damage to a weight changes only numbers, so it goes to the tables, or to a delegate's blob. */
static size_t random_place(const Pte *pte, File file) {
    const PteMethod *method = &pte->methods[0];
    const Delegate *delegate =
        method->instructions[random_below(method->instruction_count)].delegate;
    if (delegate && random_below(2))
        return delegate->blob.offset + random_below(delegate->blob.size);
    return random_below(read_little_endian(file.bytes + TABLES_SIZE_AT, 8));
}

TEST(a_changed_byte_is_refused_or_runs) {
    File file = read_file(FASHION "model.pte");
    File picture = read_file(FASHION "ankle_boot.npy");
    pteron_tensor input;
    Pte pte;
    Error error = {0};
    assert_int_equal(pteron_npy_parse(picture.bytes, picture.size, &input, NULL), PTERON_OK);
    assert_true(pte_open(&pte, &(pteron_source){FASHION "model.pte"}, NULL, 0, &error));

    int refused = 0;
    for (int mutant = 0; mutant < MUTANTS; mutant++) {
        size_t at = random_place(&pte, file);
        uint8_t flip = (uint8_t)(mutant % 2 ? 1U << random_below(8) : 1 + random_below(255));
        file.bytes[at] ^= flip;
        try_to_run(*state, file, &input, &error);
        file.bytes[at] ^= flip;
        refused += error_is_set(&error);
        /* Neither of these would tell a user that the file is at fault. */
        if (error.status == PTERON_ERROR_DEVICE || error.status == PTERON_ERROR_MEMORY)
            fail_msg("flipping %#x of byte %zu gave: %s", flip, at, error.message);
    }
    assert_in_range(refused, MUTANTS / 4, MUTANTS - 1);
    try_to_run(*state, file, &input, &error);
    assert_no_error(error);
    pte_close(&pte);
    free(picture.bytes);
    free(file.bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_truncation_is_called_one),
        cmocka_unit_test(a_changed_byte_is_refused_or_runs),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
