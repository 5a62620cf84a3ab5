#include "llm/metadata.h"

static int32_t clamp_to_int32(int64_t value) {
    return (int32_t)MAX(INT32_MIN, MIN(value, INT32_MAX));
}

/* Appends the numbers, or the elements of the tensors, that a method returns if the file has it. */
static bool read_method(Run *run, pteron_session *session, const char *name, Integers *integers,
                        Arena *arena, Error *error) {
    const pteron_program *program = session->model->program;
    uint32_t index;
    if (!program_find_method(program, name, &index, &(Error){0})) return true;
    const pteron_method_info *method = &program->methods[index];
    if (!run->session) {
        *run = (Run){session, .output_count = method->output_count};
        TRY(run->outputs = ARENA_NEW(arena, pteron_tensor, method->output_count));
    }
    TRY(run_begin(run, index, error) && run_to_end(run, error));
    run->session = NULL;

    for (size_t i = 0; i < method->output_count; i++) {
        const pteron_tensor *output = &run->outputs[i];
        if (method->outputs[i].kind == PTERON_VALUE_STRING)
            return FAIL(error, FORMAT, "%s returns text; export it with integers", name);
        for (int64_t k = 0; k < count_of(output); k++) {
            double value = dtype_read_real((DType)output->dtype, output->data, (size_t)k);
            TRY(LIST_PUSH(arena, integers, clamp_to_int32(number_real(value).integer)));
        }
    }
    return true;
}

bool read_metadata(Metadata *metadata, pteron_session *session, Arena *arena, Error *error) {
    const struct {
        const char *name;
        Integers *integers;
    } methods[] = {
        {"get_max_context_len", &metadata->context_length},
        {"get_max_seq_len", &metadata->sequence_length},
        {"get_bos_id", &metadata->begin_token},
        {"get_eos_ids", &metadata->stop_tokens},
        {"get_eos_id", &metadata->stop_tokens},
        {"decoder_start_token_id", &metadata->start_tokens},
    };
    for (size_t *at = &metadata->methods_read; *at < COUNT_OF(methods); ++*at)
        TRY(read_method(&metadata->run, session, methods[*at].name, methods[*at].integers, arena,
                        error));
    return true;
}
