/* Past each limit, a program is refused within a second and 256 MB, or past that on plans within
 * four times as much. At the limit it is not. */
#include "base/limits.h"

#include <string.h>

#include "cost.h"
#include "require.h"

static void with_rank(Draft *d, int32_t rank) {
    FileTensor tensor = {DTYPE_F32, rank, .sizes = {1, 1, 1, 1, 1, 1, 1, 1}};
    draft_output(d, draft_input(d, draft_tensor(d, tensor)));
}

static void with_elements(Draft *d, int32_t rows) {
    int32_t shape = draft_list(d, INDICES(draft_int(d, rows), draft_int(d, 2)));
    int32_t y = draft_tensor(d, (FileTensor){DTYPE_F32, 2, .sizes = {rows, 2}});
    draft_call(d, "aten::expand_copy.out", INDICES(draft_vector_input(d, 2), shape, y));
    int32_t first = draft_int(d, 0);
    draft_output(d, draft_call(d, "aten::select_copy.int_out",
                               INDICES(y, first, first, draft_vector_result(d))));
}

static void with_values(Draft *d, int32_t count) {
    while (count--)
        draft_int(d, 0);
}

static void repeat_last(Draft *d, int32_t times) {
    Instruction last = d->instructions.items[d->instructions.count - 1];
    while (--times)
        draft_instruction(d, last);
}

/* Nothing reads the results, so they cost only their import. */
static void with_operators(Draft *d, int32_t count) {
    draft_call(d, "aten::relu.out", INDICES(draft_vector_input(d, 4), draft_vector_result(d)));
    repeat_last(d, count);
}

/* The input is one, and a clamp is four: two bounds and two comparisons. */
static void with_primitives(Draft *d, int32_t count) {
    int32_t x = draft_vector_input(d, 4);
    int32_t y = draft_vector_result(d);
    draft_call(d, "aten::clamp.out", INDICES(x, draft_int(d, 1), draft_int(d, 2), y));
    repeat_last(d, (count - 1) / 4);
    for (int32_t i = 0; i < (count - 1) % 4; i++)
        draft_call(d, "aten::relu.out", INDICES(x, y));
}

static void with_nesting(Draft *d, int32_t depth) {
    int32_t never = draft_value(d, (FileValue){.kind = FILE_BOOL});
    int32_t flag = draft_input(d, draft_value(d, (FileValue){.kind = FILE_BOOL}));
    for (int32_t i = 0; i < depth; i++)
        draft_jump(d, flag, (size_t)(2 * depth - i));
    for (int32_t i = 0; i < depth; i++)
        draft_jump(d, never, d->instructions.count + 1);
}

static void with_reads(Draft *d, int32_t count) {
    int32_t y = draft_vector_result(d);
    draft_call(d, "aten::relu.out", INDICES(draft_vector_input(d, 1), y));
    draft_call(d, "aten::_local_scalar_dense.default",
               INDICES(y, draft_value(d, (FileValue){.kind = FILE_REAL})));
    repeat_last(d, count);
}

/* Calls that share one list of axes. With the call and its arguments, each counts 4096. */
static void with_arguments(Draft *d, int32_t count) {
    static int32_t axes[4096 - 4];
    draft_int(d, 0);
    int32_t list = draft_list(d, (Indices){axes, COUNT_OF(axes)});
    draft_call(d, "aten::amax.out",
               INDICES(draft_vector_input(d, 4), list, draft_tensor(d, (FileTensor){0})));
    repeat_last(d, count / 4096);
}

/* Each move reads its number from the file. */
static void with_stored_numbers(Draft *d, int32_t count) {
    static const uint8_t ZERO[sizeof(int32_t)];
    d->source = ZERO;
    int32_t stored =
        draft_tensor(d, (FileTensor){DTYPE_I32, .has_data = true, .data.size = sizeof ZERO});
    draft_instruction(
        d, (Instruction){INSTRUCTION_MOVE, .source = stored, .target = (uint32_t)draft_int(d, 0)});
    repeat_last(d, count);
}

static void with_tensors(Draft *d, int32_t count) {
    int32_t first = draft_vector_result(d);
    while (--count)
        draft_value(d, d->values.items[first]);
}

/* Each is within the limits of a method. */
static void with_methods(Draft *d, int32_t count) {
    int32_t x = draft_vector_input(d, 4);
    int32_t y = draft_vector_result(d);
    for (int i = 0; i < 20000; i++)
        draft_call(d, "aten::relu.out", INDICES(x, y));
    d->extra_methods = (size_t)count - 1;
}

static void with_tasks(Draft *d, int32_t count) {
    int32_t x = draft_vector_input(d, 4);
    int32_t zero = draft_int(d, 0);
    draft_output(d, draft_call(d, "aten::_softmax.out", INDICES(x, zero, zero, x)));
    repeat_last(d, count);
}

static const struct {
    const char *name;
    Author author;
    int32_t within;
    int32_t past;
    const char *refusal;
    int extra; /* a refusal may cost so many times as much again */
} LIMITS[] = {
    {"rank", with_rank, MAX_RANK, MAX_RANK + 1, "the limit is 8"},
    {"elements", with_elements, (1 << 30) - 1, 1 << 30, "more than 2147483647 elements"},
    {"values", with_values, MAX_VALUES, MAX_VALUES + 1, "more than 1048576 values"},
    {"operators", with_operators, MAX_OPERATORS, MAX_OPERATORS + 1, "more than 262144 operators"},
    {"primitives", with_primitives, MAX_NODES, MAX_NODES + 1, "more than 400000 primitives"},
    {"nesting", with_nesting, MAX_NESTING, MAX_NESTING + 1, "more than 64 deep"},
    {"reads", with_reads, MAX_STAGES, MAX_STAGES + 2, "more than 4096"},
    {"arguments", with_arguments, MAX_IMPORT_WORK, 64 * MAX_IMPORT_WORK, "more than 8388608 instr"},
    {"numbers", with_stored_numbers, MAX_IMPORT_WORK / 64, MAX_IMPORT_WORK / 32,
     "more than 8388608 instr"},
    {"tables", with_tensors, 1 << 18, MAX_VALUES, "more than 72 MiB for its tables"},
    {"graphs", with_methods, 4, 32, "more than 152 MiB for its graphs"},
    {"plan", with_tasks, 1 << 15, MAX_OPERATORS, "more than 512 MiB to plan", 3},
};

int main(void) {
    bool all_hold = true;
    printf("%-12s %8s %8s\n", "Refusal for", "seconds", "MB");
    for (size_t i = 0; i < COUNT_OF(LIMITS); i++) {
        HostCost within = cost_of_draft(LIMITS[i].author, LIMITS[i].within);
        HostCost past = cost_of_draft(LIMITS[i].author, LIMITS[i].past);
        bool holds =
            !error_is_set(&within.error) && past.error.status == PTERON_ERROR_UNSUPPORTED &&
            strstr(past.error.message, LIMITS[i].refusal) && past.seconds < 1 + LIMITS[i].extra &&
            past.megabytes < 256 * (1 + LIMITS[i].extra);
        printf("%-12s %8.2f %8.0f\n", LIMITS[i].name, past.seconds, past.megabytes);
        if (!holds)
            printf("FAILED. Within: %s\nPast: %s\n", within.error.message, past.error.message);
        all_hold &= holds;
    }
    return !all_hold;
}
