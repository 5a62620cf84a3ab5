/* Follows a method's output back to the delegate call that makes it. */
#include "runtime/delegate_output.h"

#include <string.h>

#include "format/vulkan.h"

/* A static view has no instruction, and shows only by its place in the memory plan. */
static bool is_alias(FileValues values, int32_t a, int32_t b) {
    if (a == b) return true;
    if (a < 0 || values.items[a].kind != FILE_TENSOR) return false;
    const FileTensor *x = values.items[a].tensor;
    const FileTensor *y = values.items[b].tensor;
    return x->is_planned && y->is_planned && x->arena == y->arena &&
           x->arena_offset == y->arena_offset;
}

static uint32_t count_aliases(FileValues values, Indices indices, int32_t value) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < indices.count; i++)
        count += is_alias(values, indices.items[i], value);
    return count;
}

static bool touches(FileValues values, const Instruction *instruction, int32_t value) {
    if (instruction->kind == INSTRUCTION_MOVE)
        return is_alias(values, instruction->source, value) ||
               (int32_t)instruction->target == value;
    for (uint32_t i = 0; i < instruction->arguments.count; i++) {
        const FileValue *argument = &values.items[instruction->arguments.items[i]];
        if (argument->kind == FILE_REFERENCES && count_aliases(values, argument->references, value))
            return true;
    }
    return count_aliases(values, instruction->arguments, value);
}

/* The last instruction that touches a value. NULL if there is none, or a jump could follow it. */
static const Instruction *last_to_touch(const PteMethod *method, int32_t value) {
    for (uint32_t i = method->instruction_count; i-- > 0;) {
        const Instruction *instruction = &method->instructions[i];
        if (instruction->kind == INSTRUCTION_JUMP_IF_FALSE) return NULL;
        if (touches(method->values, instruction, value)) return instruction;
    }
    return NULL;
}

bool find_delegate_output(const Pte *pte, const PteMethod *method, size_t output, Arena *scratch,
                          DelegateOutput *out_found, Error *error) {
    int32_t value = method->outputs.items[output];
    const Instruction *call = last_to_touch(method, value);
    if (call && call->kind == INSTRUCTION_DELEGATE &&
        strcmp(call->delegate->backend, VULKAN_BACKEND) == 0 &&
        count_aliases(method->values, method->outputs, value) == 1 &&
        count_aliases(method->values, call->arguments, value) == 1) {
        VulkanBlob blob;
        TRY(vulkan_decode(pte, call->delegate->blob, scratch, &blob, error));
        uint32_t count = MIN(blob.outputs.count, call->arguments.count);
        const int32_t *results = call->arguments.items + call->arguments.count - count;
        for (*out_found = (DelegateOutput){call->delegate->blob}; out_found->output < count;
             out_found->output++)
            if (results[out_found->output] == value) return true;
    }
    return FAIL(error, ARGUMENT,
                "output %zu does not come from a Vulkan delegate straight to the caller alone, so "
                "ExecuTorch may read it; return it from the delegate, and use it nowhere else",
                output);
}
