#include "draft.h"

#include <string.h>

#include "flat_writer.h"
#include "require.h"

/* Fields and union tags, as program.fbs orders them. */
enum { PROGRAM_METHODS = 1, PROGRAM_CONSTANTS, PROGRAM_FIELDS };
enum { PLAN_NAME, PLAN_META, PLAN_VALUES, PLAN_INPUTS, PLAN_OUTPUTS, PLAN_CHAINS, PLAN_OPERATORS };
enum { CHAIN_INSTRUCTIONS = 2 };
enum { TENSOR_SIZES = 2, TENSOR_ORDER, TENSOR_DATA = 5, TENSOR_ALLOCATION, TENSOR_DYNAMISM = 8 };
enum { TAG_NULL = 1, TAG_INT, TAG_BOOL, TAG_DOUBLE, TAG_TENSOR, TAG_STRING };
enum { TAG_OPTIONAL_TENSOR_LIST = 11 };

int32_t draft_value(Draft *draft, FileValue value) {
    REQUIRE(LIST_PUSH(&draft->arena, &draft->values, value));
    return (int32_t)draft->values.count - 1;
}

static void *keep(Draft *draft, const void *bytes, size_t size) {
    void *copy = arena_copy(&draft->arena, bytes, size);
    REQUIRE(copy);
    return copy;
}

static Indices keep_indices(Draft *draft, Indices indices) {
    return (Indices){keep(draft, indices.items, indices.count * sizeof(int32_t)), indices.count};
}

int32_t draft_tensor(Draft *draft, FileTensor tensor) {
    return draft_value(draft,
                       (FileValue){FILE_TENSOR, .tensor = keep(draft, &tensor, sizeof tensor)});
}

int32_t draft_int(Draft *draft, int64_t value) {
    return draft_value(draft, (FileValue){FILE_INT, .integer = value});
}

int32_t draft_list(Draft *draft, Indices items) {
    return draft_value(draft,
                       (FileValue){FILE_REFERENCES, .references = keep_indices(draft, items)});
}

int32_t draft_input(Draft *draft, int32_t value) {
    REQUIRE(LIST_PUSH(&draft->arena, &draft->inputs, value));
    return value;
}

void draft_output(Draft *draft, int32_t value) {
    REQUIRE(LIST_PUSH(&draft->arena, &draft->outputs, value));
}

uint32_t draft_instruction(Draft *draft, Instruction instruction) {
    REQUIRE(LIST_PUSH(&draft->arena, &draft->instructions, instruction));
    return (uint32_t)draft->instructions.count - 1;
}

int32_t draft_call(Draft *draft, const char *name, Indices arguments) {
    draft_instruction(draft, (Instruction){INSTRUCTION_KERNEL, keep(draft, name, strlen(name)),
                                           .arguments = keep_indices(draft, arguments)});
    return arguments.items[arguments.count - 1];
}

typedef struct Writer {
    Text file;
    Draft *draft;
    LIST(const FileTensor *) constants;
    LIST(const char *) names;
} Writer;

static void put_indices(Text *file, size_t from, const int32_t *items, size_t count) {
    size_t at = put_vector(file, from, count, sizeof *items);
    if (count) memcpy(file->chars + at, items, count * sizeof *items);
}

static void put_tensor(Writer *w, size_t from, const FileTensor *tensor) {
    static const uint8_t CODES[DTYPE_COUNT] = {6, 5, 15, 7, 1, 2, 3, 4, 0, 27, 28, 29, 11};
    enum { COMPLEX_FLOAT = 9 };
    Text *file = &w->file;
    bool is_complex = tensor->is_complex && tensor->rank;
    size_t rank = (size_t)tensor->rank - is_complex;
    unsigned absent = 1U << TENSOR_ORDER | (unsigned)!tensor->is_planned << TENSOR_ALLOCATION;
    size_t table = put_table(file, from, TENSOR_DYNAMISM + 1, absent);
    put_field(file, table, 0, is_complex ? COMPLEX_FLOAT : CODES[tensor->dtype]);
    put_field(file, table, TENSOR_DYNAMISM, tensor->is_dynamic);
    size_t sizes = put_vector(file, field_of(table, TENSOR_SIZES), rank, 4);
    for (size_t i = 0; i < rank; i++)
        put_number(file, sizes + 4 * i, (uint64_t)tensor->sizes[MIN(i, MAX_RANK - 1)], 4);
    if (tensor->is_planned) {
        size_t allocation = put_table(file, field_of(table, TENSOR_ALLOCATION), 2, 0);
        put_field(file, allocation, 0, tensor->arena);
        put_field(file, allocation, 1, tensor->arena_offset);
    } else if (tensor->has_data) {
        REQUIRE(LIST_PUSH(&w->draft->arena, &w->constants, tensor));
        put_field(file, table, TENSOR_DATA, w->constants.count);
    }
}

static size_t put_value(Writer *w, size_t from, const FileValue *value) {
    static const uint8_t TAGS[] = {TAG_NULL,   TAG_INT,    TAG_BOOL, TAG_DOUBLE,
                                   TAG_STRING, TAG_TENSOR, TAG_NULL, TAG_OPTIONAL_TENSOR_LIST};
    Text *file = &w->file;
    size_t table = put_table(file, from, 2, 0);
    put_field(file, table, 0, TAGS[value->kind]);
    if (value->kind == FILE_TENSOR) {
        put_tensor(w, field_of(table, 1), value->tensor);
        return table;
    }
    size_t item = field_of(put_table(file, field_of(table, 1), 1, 0), 0);
    if (value->kind == FILE_STRING)
        put_string(file, item, value->string);
    else if (value->kind == FILE_REFERENCES)
        put_indices(file, item, value->references.items, value->references.count);
    else
        put_number(file, item, (uint64_t)value->integer, 8);
    return table;
}

static void put_values(Writer *w, size_t from) {
    const FileValue *values = w->draft->values.items;
    size_t at = put_vector(&w->file, from, w->draft->values.count, 4);
    for (size_t i = 0, table = 0; i < w->draft->values.count; i++, at += 4) {
        if (i && values[i].kind == values[i - 1].kind && values[i].integer == values[i - 1].integer)
            put_reference(&w->file, at, table);
        else
            table = put_value(w, at, &values[i]);
    }
}

static size_t index_of_name(Writer *w, const char *name) {
    size_t i = 0;
    while (i < w->names.count && strcmp(w->names.items[i], name) != 0)
        i++;
    if (i == w->names.count) REQUIRE(LIST_PUSH(&w->draft->arena, &w->names, name));
    return i;
}

static size_t put_instruction(Writer *w, size_t from, const Instruction *instruction) {
    Text *file = &w->file;
    size_t table = put_table(file, from, 2, 0);
    size_t body = put_table(file, field_of(table, 1), 2, 0);
    put_field(file, table, 0, instruction->kind);
    if (instruction->kind == INSTRUCTION_KERNEL) {
        put_field(file, body, 0, index_of_name(w, instruction->name));
        put_indices(file, field_of(body, 1), instruction->arguments.items,
                    instruction->arguments.count);
    } else {
        put_field(file, body, 0, (uint64_t)instruction->source);
        put_field(file, body, 1, instruction->target);
    }
    return table;
}

static bool same_instruction(const Instruction *a, const Instruction *b) {
    return a->kind == b->kind && a->arguments.items == b->arguments.items &&
           a->source == b->source && a->target == b->target;
}

static void put_chain(Writer *w, size_t from) {
    Text *file = &w->file;
    const Instruction *code = w->draft->instructions.items;
    size_t chain = put_table(file, put_vector(file, from, 1, 4), CHAIN_INSTRUCTIONS + 1, 3);
    size_t count = w->draft->instructions.count;
    size_t at = put_vector(file, field_of(chain, CHAIN_INSTRUCTIONS), count, 4);
    for (size_t i = 0, table = 0; i < count; i++, at += 4) {
        if (i && same_instruction(&code[i], &code[i - 1]))
            put_reference(file, at, table);
        else
            table = put_instruction(w, at, &code[i]);
    }
}

static void put_methods(Writer *w, size_t from) {
    Text *file = &w->file;
    const Draft *draft = w->draft;
    size_t methods = put_vector(file, from, 1 + draft->extra_methods, 4);
    size_t plan = put_table(file, methods, PLAN_OPERATORS + 1, 1U << PLAN_META);
    for (size_t i = 1; i <= draft->extra_methods; i++)
        put_reference(file, methods + 4 * i, plan);
    put_string(file, field_of(plan, PLAN_NAME), "forward");
    put_values(w, field_of(plan, PLAN_VALUES));
    put_indices(file, field_of(plan, PLAN_INPUTS), draft->inputs.items, draft->inputs.count);
    put_indices(file, field_of(plan, PLAN_OUTPUTS), draft->outputs.items, draft->outputs.count);
    put_chain(w, field_of(plan, PLAN_CHAINS));
    size_t operators = put_vector(file, field_of(plan, PLAN_OPERATORS), w->names.count, 4);
    for (size_t i = 0; i < w->names.count; i++)
        put_string(file, field_of(put_table(file, operators + 4 * i, 1, 0), 0), w->names.items[i]);
}

/* The first buffer stands for none. A constant that is too large to write is left short. */
static void put_constants(Writer *w, size_t from) {
    enum { LARGEST = 1 << 16 };
    Text *file = &w->file;
    size_t buffers = put_vector(file, from, 1 + w->constants.count, 4);
    put_table(file, buffers, 0, 0);
    for (size_t i = 0; i < w->constants.count; i++) {
        const FileTensor *tensor = w->constants.items[i];
        int64_t count = MIN(product_of(tensor->sizes, tensor->rank), LARGEST);
        size_t size = (size_t)MIN(dtype_bytes(tensor->dtype, count), LARGEST);
        size_t table = put_table(file, buffers + 4 * (i + 1), 1, 0);
        size_t at = put_vector(file, field_of(table, 0), size, 1);
        if (tensor->data.size)
            memcpy(file->chars + at, w->draft->source + tensor->data.offset,
                   (size_t)MIN(size, tensor->data.size));
    }
}

Text draft_write(Draft *draft) {
    Writer w = {.draft = draft};
    text_append(&w.file, "\0\0\0\0ET12", 8);
    size_t program = put_table(&w.file, 0, PROGRAM_FIELDS, 0);
    put_methods(&w, field_of(program, PROGRAM_METHODS));
    put_constants(&w, field_of(program, PROGRAM_CONSTANTS));
    arena_free(&draft->arena);
    return w.file;
}
