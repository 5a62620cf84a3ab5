/* A call of a Vulkan delegate: its blob's operators join the caller's graph. */
#include <string.h>

#include "format/vulkan.h"
#include "import/import.h"
#include "import/operators.h"

static int32_t result_of(const VulkanCall *call) {
    return call->arguments.count ? call->arguments.items[call->arguments.count - 1] : -1;
}

/* A buffer that lives in the blob is a prepacked constant that a later operator overwrites. */
static bool import_calls(Frame *frame, const VulkanBlob *blob, uint32_t instruction) {
    uint32_t *writes = ARENA_NEW(frame->g->arena, uint32_t, blob->values.count);
    TRY(writes);
    for (uint32_t i = 0; i < blob->call_count; i++)
        if (result_of(&blob->calls[i]) >= 0) writes[result_of(&blob->calls[i])]++;

    for (uint32_t i = 0; i < blob->call_count; i++) {
        const VulkanCall *call = &blob->calls[i];
        TRY(import_operator(frame, (Origin){call->name, instruction, call->node_id},
                            call->arguments));
        if (strcmp(call->name, "et_vk.prepack.default") == 0 && writes[result_of(call)] > 1)
            frame_set_state(frame, result_of(call),
                            frame_declared(frame, call->arguments.items[0]));
    }
    return true;
}

/* The exporter narrows a blob's integers, so only its caller's types tell what they were. */
static bool passes_type(const Frame *caller, Indices arguments, DType dtype) {
    for (uint32_t i = 0; i < arguments.count; i++) {
        const FileValue *value = &caller->values.items[arguments.items[i]];
        if (value->kind == FILE_TENSOR && value->tensor->dtype == dtype) return true;
    }
    return false;
}

bool import_vulkan_call(Frame *caller, uint32_t index, const Instruction *instruction) {
    Graph *g = caller->g;
    VulkanBlob blob;
    TRY(vulkan_decode(caller->pte, instruction->delegate->blob, g->arena, &blob, g->error));
    const int32_t *arguments = instruction->arguments.items;
    uint64_t declared = (uint64_t)blob.inputs.count + blob.outputs.count;
    if (instruction->arguments.count > declared)
        return FAIL(g->error, UNSUPPORTED,
                    "the exporter dropped an input or output of a Vulkan delegate, and the file "
                    "does not say which; export with no delegate");
    if (instruction->arguments.count < declared)
        return FAIL(g->error, UNSUPPORTED,
                    "a Vulkan delegate updates a buffer, and the file does not say which; export "
                    "with the option alias_buffer_mutations, or with pteron.export");

    Frame frame;
    TRY(frame_init(&frame, g, caller->pte, blob.values));
    frame.hides_int64 = passes_type(caller, instruction->arguments, DTYPE_I64) ||
                        !passes_type(caller, instruction->arguments, DTYPE_I32);
    for (uint32_t i = 0; i < blob.inputs.count; i++)
        frame_copy(&frame, blob.inputs.items[i], caller, arguments[i]);
    TRY(graph_ok(g) && import_calls(&frame, &blob, index));
    for (uint32_t i = 0; i < blob.outputs.count; i++)
        frame_copy(caller, arguments[blob.inputs.count + i], &frame, blob.outputs.items[i]);
    frame_finish(&frame);
    return graph_ok(g);
}
