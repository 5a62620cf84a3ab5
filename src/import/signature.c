#include "import/signature.h"

#include <string.h>

enum { MAX_DEPTH = 256 };

/* The tokens of a record that are still to be read. */
typedef struct Reader {
    Signature *signature;
    Graph *g;
    const FileValue *next;
    const FileValue *end;
    int depth;
} Reader;

static void fail_damaged(Graph *g) {
    GRAPH_INVALID(g, "its signature is damaged; download or export the file again");
}

static const FileValue *read_token(Reader *r) {
    static const FileValue NOTHING = {FILE_NONE};
    return r->next < r->end && graph_spend(r->g, 1) ? r->next++ : &NOTHING;
}

static const char *read_string(Reader *r) {
    const FileValue *token = read_token(r);
    if (token->kind == FILE_STRING) return token->string;
    fail_damaged(r->g);
    return "";
}

static uint32_t read_index(Reader *r, int64_t count) {
    const FileValue *token = read_token(r);
    if (token->kind == FILE_INT && token->integer >= 0 && token->integer < count)
        return (uint32_t)token->integer;
    fail_damaged(r->g);
    return 0;
}

static Reader read_record(Signature *signature, const Record *record) {
    const FileValue *first = record->tokens.items;
    return (Reader){signature, signature->frame->g, first, first + record->tokens.count};
}

static Sym read_size(Reader *r) {
    const PteMethod *method = r->signature->method;
    uint32_t input = read_index(r, method->inputs.count);
    if (!graph_ok(r->g)) return SYM_ZERO;
    int rank = frame_declared(r->signature->frame, method->inputs.items[input])->rank;
    return sym_leaf(&r->g->symbols, SYM_INPUT_SIZE, input, sym_int(r->g, read_index(r, rank)),
                    false);
}

static int32_t read_value(Reader *r) {
    uint32_t value = read_index(r, r->signature->method->values.count);
    return graph_ok(r->g) ? (int32_t)value : -1;
}

static Sym read_expression(Reader *r);

static Sym read_operation(Reader *r, const char *name) {
    static const struct {
        const char *name;
        SymOp op;
        int arity;
    } OPERATIONS[] = {
        {"+", SYM_ADD, 2},        {"-", SYM_SUB, 2},       {"*", SYM_MUL, 2},
        {"//", SYM_FLOOR_DIV, 2}, {"%", SYM_MOD, 2},       {"/", SYM_TRUE_DIV, 2},
        {"**", SYM_POW, 2},       {"min", SYM_MIN, 2},     {"max", SYM_MAX, 2},
        {"==", SYM_EQUAL, 2},     {"<", SYM_LESS, 2},      {"ceil", SYM_CEIL, 1},
        {"round", SYM_ROUND, 1},  {"trunc", SYM_TRUNC, 1}, {"float", SYM_TO_REAL, 1},
        {"if", SYM_SELECT, 3},
    };
    for (size_t i = 0; i < COUNT_OF(OPERATIONS); i++) {
        if (strcmp(name, OPERATIONS[i].name) != 0) continue;
        Sym operands[3] = {0};
        for (int k = 0; k < OPERATIONS[i].arity; k++)
            operands[k] = read_expression(r);
        return sym_apply(&r->g->symbols, OPERATIONS[i].op, operands[0], operands[1], operands[2]);
    }
    fail_damaged(r->g);
    return SYM_ZERO;
}

static Sym read_expression(Reader *r) {
    const FileValue *token = read_token(r);
    if (token->kind == FILE_INT || token->kind == FILE_REAL) return literal_number(r->g, token);
    if (token->kind != FILE_STRING || r->depth == MAX_DEPTH) {
        fail_damaged(r->g);
        return SYM_ZERO;
    }
    if (strcmp(token->string, "size") == 0) return read_size(r);
    if (strcmp(token->string, "value") == 0)
        return frame_number(r->signature->frame, read_value(r));
    r->depth++;
    Sym result = read_operation(r, token->string);
    r->depth--;
    return result;
}

static bool index_record(Signature *signature, const Record *record) {
    Reader r = read_record(signature, record);
    if (record->kind == RECORD_AXIS) {
        uint32_t key[2] = {read_index(&r, signature->method->inputs.count)};
        key[1] = read_index(&r, MAX_RANK);
        return table_put(r.g->arena, &signature->axes, key, sizeof key, (void *)record);
    }
    if (record->kind != RECORD_ASSERT && record->kind != RECORD_ASSERT_ALL) return true;
    uint32_t at = read_index(&r, signature->method->instruction_count);
    return table_put(r.g->arena, &signature->assertions, &at, sizeof at, (void *)record);
}

bool signature_open(Signature *signature, Frame *frame, const PteMethod *method) {
    *signature = (Signature){frame, method};
    for (size_t i = 0; method->signature && i < method->signature->list.count; i++)
        TRY(index_record(signature, &method->signature->list.items[i]));
    return graph_ok(frame->g);
}

Sym signature_size(Signature *signature, uint32_t input, int axis, int64_t bound) {
    Graph *g = signature->frame->g;
    uint32_t key[] = {input, (uint32_t)axis};
    const Record *record = table_get(&signature->axes, key, sizeof key);
    Sym size = sym_int(g, bound);
    if (record) {
        Reader r = read_record(signature, record);
        r.next += COUNT_OF(key);
        size = sym_as_integer(g, read_expression(&r));
    }
    Sym given = sym_leaf(&g->symbols, SYM_INPUT_SIZE, input, sym_int(g, axis), false);
    graph_require_of(g, name_axis(g, given), sym_equal(g, given, size),
                     record
                         ? " has size %lld, where the export's dynamic shapes call for %lld; pass "
                           "sizes that fit them, or export with others"
                         : " has size %lld, and the export fixed it at %lld; pass that, or export "
                           "with this axis dynamic",
                     given, size);
    return size;
}

void signature_require(Signature *signature) {
    const PteMethod *method = signature->method;
    for (size_t i = 0; method->signature && i < method->signature->list.count; i++) {
        const Record *record = &method->signature->list.items[i];
        Reader r = read_record(signature, record);
        if (record->kind == RECORD_INTEGER) /* so that it does not pass for a fixed one */
            frame_number(signature->frame, method->inputs.items[record->tokens.items->integer]);
        if (record->kind != RECORD_REQUIRE) continue;
        const char *text = read_string(&r);
        graph_require_of(r.g, text, read_expression(&r),
                         " does not hold, and the export depends on it; pass inputs for which it "
                         "does, or export again with an example like these",
                         SYM_ZERO, SYM_ZERO);
    }
}

void signature_assert(Signature *signature, uint32_t instruction) {
    const Record *record = table_get(&signature->assertions, &instruction, sizeof instruction);
    if (!record) return;
    Reader r = read_record(signature, record);
    r.next++;
    graph_begin_operator(r.g, (Origin){"assert", instruction, -1, read_string(&r)});
    if (record->kind == RECORD_ASSERT) {
        graph_require(r.g, read_expression(&r), ASSERTION_FAILED, SYM_ZERO, SYM_ZERO);
        return;
    }
    Node *is_false = build_unary(r.g, OP_IS_ZERO, frame_tensor(signature->frame, read_value(&r)));
    build_assertion(r.g, build_fault(r.g, is_false, FAULT_ASSERTION));
}
