#include "format/signature.h"

#include <inttypes.h>
#include <string.h>

enum { VERSION = 1 };

/* The name of the method that it describes follows. */
static const char PREFIX[] = "pteron_signature.";

static bool is_below(FileValue token, uint32_t limit) {
    return token.kind == FILE_INT && token.integer >= 0 && token.integer < limit;
}

static RecordKind kind_of(FileValue token) {
    static const char *const NAMES[] = {"string", "integer",    "axis",       "require",
                                        "assert", "assert_all", "input_name", "output_name"};
    for (RecordKind kind = 0; token.kind == FILE_STRING && kind < RECORD_KIND_COUNT; kind++)
        if (strcmp(token.string, NAMES[kind]) == 0) return kind;
    return RECORD_KIND_COUNT;
}

/* The exporter declares a string, or a dynamic integer, as None. */
static bool declare_input(PteMethod *method, Record record) {
    const FileValue *tokens = record.tokens.items;
    bool is_string = record.kind == RECORD_STRING;
    if (record.tokens.count != 1U + is_string || !is_below(tokens[0], method->inputs.count) ||
        (is_string && tokens[1].kind != FILE_STRING))
        return false;
    FileValue *input = &method->values.items[method->inputs.items[tokens[0].integer]];
    if (input->kind == FILE_NONE) *input = is_string ? tokens[1] : (FileValue){FILE_INT};
    return true;
}

static uint32_t named_count(const PteMethod *method, RecordKind kind) {
    return kind == RECORD_INPUT_NAME ? method->inputs.count : method->outputs.count;
}

static bool take_record(PteMethod *method, Record record) {
    if (record.kind <= RECORD_INTEGER) return declare_input(method, record);
    const FileValue *tokens = record.tokens.items;
    return record.kind < RECORD_INPUT_NAME ||
           (record.tokens.count == 2 && is_below(tokens[0], named_count(method, record.kind)) &&
            tokens[1].kind == FILE_STRING);
}

const char **signature_names(const PteMethod *method, RecordKind kind, Arena *arena) {
    const char **names = ARENA_NEW(arena, const char *, named_count(method, kind));
    for (size_t i = 0; names && method->signature && i < method->signature->list.count; i++) {
        Record record = method->signature->list.items[i];
        if (record.kind == kind)
            names[record.tokens.items[0].integer] = record.tokens.items[1].string;
    }
    return names;
}

static bool decode_signature(PteMethod *method, FileValues tokens, Arena *arena, Error *error) {
    if (tokens.count && tokens.items[0].kind == FILE_INT && tokens.items[0].integer != VERSION)
        return FAIL(error, UNSUPPORTED,
                    "its signature has version %" PRId64
                    ", and this Pteron reads version %d; update Pteron",
                    tokens.items[0].integer, VERSION);
    Records *records = ARENA_NEW(arena, Records, 1);
    TRY(method->signature = records);
    for (uint32_t at = 1; at < tokens.count;) {
        Record record = {kind_of(tokens.items[at++])};
        bool ok = record.kind != RECORD_KIND_COUNT && at < tokens.count &&
                  is_below(tokens.items[at], tokens.count - at);
        if (ok)
            record.tokens = (FileValues){&tokens.items[at + 1], (uint32_t)tokens.items[at].integer};
        if (!ok || !take_record(method, record))
            return FAIL_DAMAGED(error, "the signature of method '%s' makes no sense", method->name);
        TRY(LIST_PUSH(arena, &records->list, record));
        at += 1 + record.tokens.count;
    }
    return true;
}

bool attach_signatures(Pte *pte, Error *error) {
    Table signatures = {0};
    uint32_t kept = 0;
    for (uint32_t i = 0; i < pte->method_count; i++) {
        const PteMethod *method = &pte->methods[i];
        if (strncmp(method->name, PREFIX, strlen(PREFIX)) != 0) {
            pte->methods[kept++] = *method;
            continue;
        }
        const char *owner = method->name + strlen(PREFIX);
        FileValues *tokens = arena_copy(&pte->arena, &method->values, sizeof *tokens);
        TRY(tokens && table_put(&pte->arena, &signatures, owner, strlen(owner), tokens));
    }
    pte->method_count = kept;
    for (PteMethod *method = pte->methods; method < pte->methods + kept; method++) {
        const FileValues *tokens = table_get(&signatures, method->name, strlen(method->name));
        if (tokens) TRY(decode_signature(method, *tokens, &pte->arena, error));
    }
    return true;
}
