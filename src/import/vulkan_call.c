/* A call of a Vulkan delegate: its blob's operators join the caller's graph. */
#include <string.h>

#include "base/numbers.h"
#include "format/vulkan.h"
#include "import/import.h"
#include "import/operators.h"

static int32_t result_of(const VulkanCall *call) {
    return call->arguments.count ? call->arguments.items[call->arguments.count - 1] : -1;
}

static bool is_declared(const FileValues *values, int32_t value, DType dtype) {
    return value >= 0 && values->items[value].kind == FILE_TENSOR &&
           values->items[value].tensor->dtype == dtype;
}

/* How many of a call's first arguments had its result's dtype in the model, if all are int32 in the
 * blob. The exporter casts the operands of arithmetic to one dtype. */
static uint32_t operands_like_result(const VulkanCall *call) {
    static const char *const CONVERTING[] = {
        "aten._to_copy.",   "dim_order_ops._to_dim_order_copy.",
        "aten.full_like.",  "aten.ones_like.",
        "aten.zeros_like.", "aten.sum."};
    static const char *const ARITHMETIC[] = {"aten.add.", "aten.sub.", "aten.mul.", "aten.div.",
                                             "aten.pow."};
    if (call->arguments.count < 2) return 0;
    for (size_t i = 0; i < COUNT_OF(CONVERTING); i++)
        if (strncmp(call->name, CONVERTING[i], strlen(CONVERTING[i])) == 0) return 0;
    for (size_t i = 0; i < COUNT_OF(ARITHMETIC); i++)
        if (strncmp(call->name, ARITHMETIC[i], strlen(ARITHMETIC[i])) == 0) return 2;
    return 1;
}

/* If a call's result, or an operand of the same dtype, is known to be int32, then all are. */
static void spread_int32(const VulkanBlob *blob, const VulkanCall *call, bool *is_int32) {
    int32_t result = result_of(call);
    if (!is_declared(&blob->values, result, DTYPE_I32)) return;
    const int32_t *operands = call->arguments.items;
    uint32_t count = operands_like_result(call);
    for (uint32_t i = 0; i < count; i++)
        if (is_declared(&blob->values, operands[i], DTYPE_I32))
            is_int32[result] |= is_int32[operands[i]];
    for (uint32_t i = 0; i < count; i++)
        if (is_declared(&blob->values, operands[i], DTYPE_I32))
            is_int32[operands[i]] |= is_int32[result];
}

/* A blob declares int64 as int32. Finds the values that were int32 in the model, and so may wrap:
 * those that the caller declares so, and those that no cast parts from them. */
static bool *find_int32(const VulkanBlob *blob, const Frame *caller, Indices arguments) {
    bool *is_int32 = ARENA_NEW(caller->g->arena, bool, blob->values.count);
    if (!is_int32) return NULL;
    for (uint32_t i = 0; i < arguments.count; i++) {
        uint32_t inputs = blob->inputs.count;
        int32_t inner = i < inputs ? blob->inputs.items[i] : blob->outputs.items[i - inputs];
        is_int32[inner] = is_declared(&caller->values, arguments.items[i], DTYPE_I32);
    }
    for (uint32_t i = blob->call_count; i-- > 0;)
        spread_int32(blob, &blob->calls[i], is_int32);
    for (uint32_t i = 0; i < blob->call_count; i++)
        spread_int32(blob, &blob->calls[i], is_int32);
    return is_int32;
}

/* A buffer that lives in the blob is a prepacked constant that a later operator overwrites. */
static bool import_calls(Frame *frame, const VulkanBlob *blob, const bool *is_int32,
                         uint32_t instruction) {
    uint32_t *writes = ARENA_NEW(frame->g->arena, uint32_t, blob->values.count);
    TRY(writes);
    for (uint32_t i = 0; i < blob->call_count; i++)
        if (result_of(&blob->calls[i]) >= 0) writes[result_of(&blob->calls[i])]++;

    for (uint32_t i = 0; i < blob->call_count; i++) {
        const VulkanCall *call = &blob->calls[i];
        frame->hides_int64 = result_of(call) < 0 || !is_int32[result_of(call)];
        TRY(import_operator(frame, (Origin){call->name, instruction, call->node_id},
                            call->arguments));
        if (strcmp(call->name, "et_vk.prepack.default") == 0 && writes[result_of(call)] > 1)
            frame_set_state(frame, result_of(call),
                            frame_declared(frame, call->arguments.items[0]));
    }
    return true;
}

static bool takes_shape(const VulkanBlob *blob, const FileTensor *tensor) {
    for (uint32_t i = 0; i < blob->inputs.count; i++) {
        const FileValue *input = &blob->values.items[blob->inputs.items[i]];
        if (input->kind == FILE_TENSOR && input->tensor->rank == tensor->rank &&
            memcmp(input->tensor->sizes, tensor->sizes, (size_t)tensor->rank * sizeof(int64_t)) ==
                0)
            return true;
    }
    return false;
}

/* Whether the call at `index` only gives `value` its next contents. */
static bool replaces(const PteMethod *method, uint32_t index, int32_t value) {
    Indices call = method->instructions[index].arguments;
    for (uint32_t i = index + 1; i < method->instruction_count; i++) {
        const Instruction *later = &method->instructions[i];
        if (later->kind == INSTRUCTION_KERNEL && strcmp(later->name, "aten::copy_") == 0 &&
            later->arguments.count > 1 && later->arguments.items[0] == value)
            return later->arguments.items[1] == call.items[call.count - 1];
    }
    return false;
}

/* The exporter removes a blob's copies, and with one its destination, which the call still passes.
 * Leaves out the arguments that can only be such. */
static bool drop_destinations(Frame *caller, const PteMethod *method, uint32_t index,
                              const VulkanBlob *blob, Indices *arguments) {
    uint64_t searched = blob->inputs.count + (blob->call_count ? 0 : method->instruction_count);
    TRY(graph_spend(caller->g, arguments->count * searched));
    int32_t *kept = ARENA_NEW(caller->g->arena, int32_t, arguments->count);
    TRY(kept);
    uint32_t count = 0;
    for (uint32_t i = 0; i < arguments->count; i++) {
        int32_t value = arguments->items[i];
        const FileValue *declared = &caller->values.items[value];
        bool is_input = i + blob->outputs.count < arguments->count &&
                        declared->kind == FILE_TENSOR && !frame_is_blank(caller, value);
        bool is_destination = is_input && (!takes_shape(blob, declared->tensor) ||
                                           (!blob->call_count && replaces(method, index, value)));
        if (!is_destination) kept[count++] = value;
    }
    *arguments = (Indices){kept, count};
    return true;
}

bool import_vulkan_call(Frame *caller, const PteMethod *method, uint32_t index) {
    Graph *g = caller->g;
    const Instruction *instruction = &method->instructions[index];
    VulkanBlob blob;
    TRY(vulkan_decode(caller->pte, instruction->delegate->blob, g->arena, &blob, g->error));
    Indices arguments = instruction->arguments;
    uint64_t declared = (uint64_t)blob.inputs.count + blob.outputs.count;
    if (arguments.count < declared)
        return FAIL(g->error, UNSUPPORTED,
                    "a Vulkan delegate updates a buffer, and the file does not say which; export "
                    "with the option alias_buffer_mutations, or with pteron.export");
    if (arguments.count > declared)
        TRY(drop_destinations(caller, method, index, &blob, &arguments));
    if (arguments.count != declared)
        return FAIL(g->error, UNSUPPORTED,
                    "the exporter dropped an input or output of a Vulkan delegate, and the file "
                    "does not say which; export with no delegate");

    Frame frame;
    TRY(frame_init(&frame, g, caller->pte, blob.values));
    const bool *is_int32 = find_int32(&blob, caller, arguments);
    TRY(is_int32);
    frame.hides_int64 = true;
    for (uint32_t i = 0; i < blob.inputs.count; i++)
        frame_copy(&frame, blob.inputs.items[i], caller, arguments.items[i]);
    TRY(graph_ok(g) && import_calls(&frame, &blob, is_int32, index));
    for (uint32_t i = 0; i < blob.outputs.count; i++)
        frame_copy(caller, arguments.items[blob.inputs.count + i], &frame, blob.outputs.items[i]);
    frame_finish(&frame);
    return graph_ok(g);
}
