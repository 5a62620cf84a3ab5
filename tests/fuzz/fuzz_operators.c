/* A few operators, cut from a program and given other arguments. Changing bytes seldom gets a new
 * shape past the first check; this decodes the file, edits it and writes it again. */
#include <math.h>
#include <string.h>

#include "draft.h"
#include "exercise.h"
#include "format/vulkan.h"
#include "import/operators.h"
#include "require.h"

enum { MOST_CALLS = 4 };

typedef struct Excerpt {
    Draft draft;
    Mutation *mutation;
    FileValues from;
    int32_t *copies; /* by value of `from`: one more than its index in the draft */
} Excerpt;

static size_t roll(Excerpt *x, size_t limit) {
    return draw(x->mutation, limit);
}

static int32_t copy_value(Excerpt *x, int32_t index, bool is_result);

static Indices copy_all(Excerpt *x, Indices indices, bool are_results) {
    int32_t *items = ARENA_NEW(&x->draft.arena, int32_t, indices.count);
    REQUIRE(items);
    for (uint32_t i = 0; i < indices.count; i++)
        items[i] = copy_value(x, indices.items[i], are_results);
    return (Indices){items, indices.count};
}

static int32_t copy_literals(Excerpt *x, const FileValue *list) {
    int32_t *items = ARENA_NEW(&x->draft.arena, int32_t, list->literals.count);
    REQUIRE(items);
    for (uint32_t i = 0; i < list->literals.count; i++)
        items[i] = draft_value(&x->draft, list->literals.items[i]);
    return draft_list(&x->draft, (Indices){items, list->literals.count});
}

/* A dynamic result takes whatever sizes it is given. */
static int32_t copy_tensor(Excerpt *x, FileTensor tensor, bool is_result) {
    tensor.is_planned = false;
    tensor.is_dynamic |= is_result;
    if (tensor.missing_key) tensor.data.size = 0;
    int32_t copy = draft_tensor(&x->draft, tensor);
    if (is_result) draft_output(&x->draft, copy);
    return is_result || tensor.has_data ? copy : draft_input(&x->draft, copy);
}

static int32_t copy_value(Excerpt *x, int32_t index, bool is_result) {
    if (index < 0) return index;
    if (x->copies[index]) return x->copies[index] - 1;
    x->copies[index] = 1; /* a list can hold itself */
    const FileValue *value = &x->from.items[index];
    int32_t copy;
    switch (value->kind) {
    case FILE_TENSOR: copy = copy_tensor(x, *value->tensor, is_result); break;
    case FILE_LITERALS: copy = copy_literals(x, value); break;
    case FILE_REFERENCES:
        copy = draft_list(&x->draft, copy_all(x, value->references, is_result));
        break;
    default: copy = draft_value(&x->draft, *value); break;
    }
    x->copies[index] = copy + 1;
    return copy;
}

static void copy_call(Excerpt *x, const char *name, Indices arguments) {
    if (arguments.count == 0) return;
    copy_value(x, arguments.items[arguments.count - 1], true);
    draft_call(&x->draft, name, copy_all(x, arguments, false));
}

static void begin(Excerpt *x, FileValues from) {
    x->from = from;
    x->copies = ARENA_NEW(&x->draft.arena, int32_t, from.count);
    REQUIRE(x->copies);
}

static bool cut_blob(Excerpt *x, Pte *pte, const Delegate *delegate) {
    VulkanBlob blob;
    TRY(vulkan_decode(pte, delegate->blob, &pte->arena, &blob, &(Error){0}));
    begin(x, blob.values);
    size_t first = roll(x, blob.call_count);
    size_t end = first + 1 + roll(x, MOST_CALLS);
    for (size_t i = first; i < MIN(end, blob.call_count); i++)
        copy_call(x, blob.calls[i].name, blob.calls[i].arguments);
    return true;
}

static bool cut(Excerpt *x, Pte *pte) {
    TRY(pte->method_count && pte->methods[0].instruction_count);
    const PteMethod *method = &pte->methods[0];
    size_t first = roll(x, method->instruction_count);
    const Delegate *delegate = method->instructions[first].delegate;
    if (delegate) return cut_blob(x, pte, delegate);

    begin(x, method->values);
    bool is_short = method->instruction_count <= MOST_CALLS;
    size_t end = first + (is_short ? MOST_CALLS : 1 + roll(x, MOST_CALLS));
    for (size_t i = is_short ? 0 : first; i < MIN(end, method->instruction_count); i++)
        if (method->instructions[i].kind == INSTRUCTION_KERNEL)
            copy_call(x, method->instructions[i].name, method->instructions[i].arguments);
    for (uint32_t i = 0; i < method->inputs.count; i++) {
        int32_t input = method->inputs.items[i];
        if (x->copies[input] && x->from.items[input].kind == FILE_INT)
            draft_input(&x->draft, x->copies[input] - 1);
    }
    return true;
}

static int64_t other_size(Excerpt *x, int64_t size) {
    int64_t other = draw_number(x->mutation, size);
    return other < 0 || other > INT32_MAX ? 0 : other;
}

/* Sizes and ranks must agree between tensors, so an edit is also made to all that are alike. */
static void edit_tensors(Excerpt *x, const FileTensor *chosen) {
    const FileTensor like = *chosen;
    enum { TYPE, DYNAMISM, CONSTANCY, FEWER_AXES, MORE_AXES, SIZE };
    size_t kind = roll(x, 2 * (size_t)SIZE); /* half are of a size */
    bool is_alone = roll(x, 3) == 0;
    int64_t size = like.sizes[roll(x, (size_t)like.rank)];
    int64_t new_size = other_size(x, size);
    DType dtype = (DType)roll(x, DTYPE_COUNT);
    for (size_t i = 0; i < x->draft.values.count; i++) {
        const FileValue *value = &x->draft.values.items[i];
        if (value->kind != FILE_TENSOR || (is_alone && value->tensor != chosen)) continue;
        FileTensor *tensor = (FileTensor *)value->tensor;
        if (kind == TYPE && tensor->dtype == like.dtype) tensor->dtype = dtype;
        if (kind == DYNAMISM && tensor == chosen) tensor->is_dynamic = !like.is_dynamic;
        if (kind == CONSTANCY && tensor == chosen) tensor->has_data = !like.has_data;
        if (kind == FEWER_AXES && tensor->rank) tensor->rank--;
        if (kind == MORE_AXES && tensor->rank < MAX_RANK) tensor->sizes[tensor->rank++] = size;
        for (int axis = 0; kind >= SIZE && axis < tensor->rank; axis++)
            if (tensor->sizes[axis] == size) tensor->sizes[axis] = new_size;
    }
}

static void edit_indices(Excerpt *x, Indices *indices) {
    int32_t *items = ARENA_NEW(&x->draft.arena, int32_t, indices->count + 1);
    REQUIRE(items);
    memcpy(items, indices->items, indices->count * sizeof *items);
    uint32_t count = indices->count;
    size_t at = roll(x, count);
    switch (count ? roll(x, 5) : 0) {
    case 0: items[count++] = draft_int(&x->draft, 1); break;
    case 1: count--; break;
    case 2: items[at] = draft_value(&x->draft, (FileValue){.kind = FILE_NONE}); break;
    case 3: items[at] = draft_int(&x->draft, draw_number(x->mutation, 1)); break;
    default: items[at] = (int32_t)roll(x, x->draft.values.count); break;
    }
    *indices = (Indices){items, count};
}

/* This reaches the operators that no seed has. */
static void edit_call(Excerpt *x, Instruction *call) {
    enum { MORE_THAN_ALL = 1024, NAME_SIZE = 128 };
    const char *name = operator_name(roll(x, MORE_THAN_ALL));
    if (!name) {
        edit_indices(x, &call->arguments);
        return;
    }
    char *spelling = ARENA_NEW(&x->draft.arena, char, NAME_SIZE);
    REQUIRE(spelling);
    snprintf(spelling, NAME_SIZE, "%s.out", name);
    call->name = spelling;
}

static void edit(Excerpt *x) {
    static const double REALS[] = {0, -1, 0.5, 2, 3, 1e-40, 3e9, 1e300, -INFINITY, NAN};
    Draft *draft = &x->draft;
    if (roll(x, 6) == 0) {
        edit_call(x, &draft->instructions.items[roll(x, draft->instructions.count)]);
        return;
    }
    size_t index = roll(x, draft->values.count);
    FileValue value = draft->values.items[index];
    switch (value.kind) {
    case FILE_TENSOR: edit_tensors(x, value.tensor); break;
    case FILE_REFERENCES: edit_indices(x, &value.references); break;
    case FILE_REAL: value.real = REALS[roll(x, COUNT_OF(REALS))]; break;
    case FILE_BOOL: value.integer = !value.integer; break;
    default:
        if (roll(x, 8) == 0) draft_input(draft, (int32_t)index);
        value = (FileValue){FILE_INT, .integer = draw_number(x->mutation, value.integer)};
        break;
    }
    draft->values.items[index] = value;
}

size_t LLVMFuzzerCustomMutator(uint8_t *input, size_t size, size_t capacity, unsigned seed) {
    Mutation mutation = {input, size, capacity, seed};
    Excerpt x = {{.source = input}, &mutation};
    Pte pte;
    bool is_cut = pte_open(&pte, &(pteron_source){NULL, input, size}, NULL, 0, &(Error){0}) &&
                  cut(&x, &pte) && x.draft.instructions.count;
    if (is_cut) edit(&x);
    Text file = draft_write(&x.draft);
    bool fits = is_cut && file.length <= capacity;
    if (fits) memcpy(input, file.chars, size = file.length);
    text_free(&file);
    pte_close(&pte);
    return fits ? size : mutate_tables(mutation, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    return fuzz_program(input, size);
}
