/* The refusal of a file that calls what Pteron lacks. Each cause has a fix of its own. */
#include "runtime/unsupported.h"

#include <string.h>

#include "base/numbers.h"

/* Leaves the end of the message free for the fixes. */
enum { MAX_LISTED_CHARS = 3000 };

typedef enum Cause { FOREIGN_DELEGATE, BLOB_OPERATOR, PORTABLE_KERNEL, CUSTOM_KERNEL } Cause;

static const struct {
    const char *what;
    const char *fix;
} CAUSES[] = {
    [FOREIGN_DELEGATE] = {"delegates",
                          "export the model for XNNPACK, for Vulkan or with no delegate"},
    [BLOB_OPERATOR] = {"delegated operators",
                       "export the model with no delegate, and replace any that remain"},
    [PORTABLE_KERNEL] = {"operators", "replace them in the model, or decompose them as you export"},
    [CUSTOM_KERNEL] = {"custom operators", "write them with PyTorch's own operators"},
};

static Cause cause_of(const pteron_operator_info *op) {
    /* An operator's name starts with its namespace, and a delegate has none. */
    if (op->delegated) return strpbrk(op->name, ".:") ? BLOB_OPERATOR : FOREIGN_DELEGATE;
    return strncmp(op->name, "aten::", strlen("aten::")) == 0 ? PORTABLE_KERNEL : CUSTOM_KERNEL;
}

static void begin_sentence(pteron_program *program, Cause cause) {
    Error *refusal = &program->refusal;
    if (error_is_set(refusal))
        error_append(refusal, ". It also");
    else
        error_set(refusal, PTERON_ERROR_UNSUPPORTED, "%s", program->pte.files[0].name);
    error_append(refusal, " uses %s that Pteron does not support:", CAUSES[cause].what);
}

/* So that lineage can place the first one that is listed. */
static void blame_first_call(pteron_program *program, const PteMethod *method, const char *name) {
    for (uint32_t i = 0; i < method->instruction_count && !program->refused_method; i++) {
        if (!method->instructions[i].name || strcmp(method->instructions[i].name, name) != 0)
            continue;
        program->refused_method = method->name;
        program->refusal.blames_operator = true;
        program->refusal.culprit = (pteron_operator_id){i, -1};
    }
}

static bool list_cause(pteron_program *program, Cause cause, Arena *scratch) {
    Error *refusal = &program->refusal;
    Table seen = {0};
    size_t listed = 0;
    for (uint32_t i = 0; i < program->pte.method_count; i++) {
        for (size_t k = 0; k < program->methods[i].operator_count; k++) {
            const pteron_operator_info *op = &program->methods[i].operators[k];
            size_t length = strlen(op->name);
            if (op->supported || cause_of(op) != cause || table_get(&seen, op->name, length))
                continue;
            if (!seen.count) begin_sentence(program, cause);
            if (!seen.count) blame_first_call(program, &program->pte.methods[i], op->name);
            if (strlen(refusal->message) + length < MAX_LISTED_CHARS)
                error_append(refusal, "%s %s", listed++ ? "," : "", op->name);
            TRY(table_put(scratch, &seen, op->name, length, program));
        }
    }
    if (listed < seen.count)
        error_append(refusal, "%s %zu more that `pteron inspect` lists", listed ? ", and" : "",
                     seen.count - listed);
    if (seen.count) error_append(refusal, "; %s", CAUSES[cause].fix);
    return true;
}

bool list_unsupported(pteron_program *program, Arena *scratch) {
    for (Cause cause = 0; cause < COUNT_OF(CAUSES); cause++)
        TRY(list_cause(program, cause, scratch));
    return true;
}
