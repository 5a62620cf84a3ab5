/* What a method takes, returns and calls, as pteron_program_method reports it. */
#include <string.h>

#include "format/signature.h"
#include "format/vulkan.h"
#include "format/xnnpack.h"
#include "import/import.h"
#include "import/operators.h"

typedef struct Survey {
    const Pte *pte;
    Arena *arena;   /* holds the description */
    Arena *scratch; /* holds decoded blobs */
    Error *error;
    LIST(pteron_operator_info *) operators;
    Table by_name;
    Table constants;
    uint64_t weight_bytes;
    bool has_sliced_constant;
} Survey;

pteron_value_info describe_value(const FileValue *value) {
    switch (value->kind) {
    case FILE_INT: return (pteron_value_info){PTERON_VALUE_NUMBER, .dtype = PTERON_INT64};
    case FILE_BOOL: return (pteron_value_info){PTERON_VALUE_NUMBER, .dtype = PTERON_BOOL};
    case FILE_REAL: return (pteron_value_info){PTERON_VALUE_NUMBER, .dtype = PTERON_FLOAT64};
    case FILE_STRING:
        return (pteron_value_info){PTERON_VALUE_STRING, PTERON_UINT8, 1,
                                   .shape = {(int64_t)value->string_length}};
    case FILE_TENSOR: {
        const FileTensor *tensor = value->tensor;
        pteron_value_info info = {PTERON_VALUE_TENSOR, (pteron_dtype)tensor->dtype,
                                  (uint32_t)tensor->rank, .dynamic = tensor->is_dynamic};
        memcpy(info.shape, tensor->sizes, sizeof info.shape);
        return info;
    }
    default: return (pteron_value_info){PTERON_VALUE_NONE, .rank = 1};
    }
}

static const pteron_value_info *describe_values(const PteMethod *method, Indices indices,
                                                Arena *arena) {
    pteron_value_info *infos = ARENA_NEW(arena, pteron_value_info, indices.count);
    for (uint32_t i = 0; infos && i < indices.count; i++)
        infos[i] = describe_value(&method->values.items[indices.items[i]]);
    return infos;
}

static pteron_tensor literal_of(const FileValue *value) {
    pteron_value_info info = describe_value(value);
    pteron_tensor literal = {info.dtype, info.rank, {info.shape[0]}};
    if (info.kind != PTERON_VALUE_NUMBER && info.kind != PTERON_VALUE_STRING)
        return (pteron_tensor){0};
    literal.data = value->kind == FILE_STRING ? (void *)value->string : (void *)&value->integer;
    literal.size = (size_t)dtype_bytes((DType)info.dtype, count_of(&literal));
    return literal;
}

static const pteron_tensor *list_literals(const PteMethod *method, Indices indices, Arena *arena) {
    pteron_tensor *literals = ARENA_NEW(arena, pteron_tensor, indices.count);
    for (uint32_t i = 0; literals && i < indices.count; i++)
        literals[i] = literal_of(&method->values.items[indices.items[i]]);
    return literals;
}

static bool is_metadata(const PteMethod *method) {
    ONLY_IF(!method->inputs.count && !method->instruction_count && method->outputs.count);
    for (uint32_t i = 0; i < method->outputs.count; i++)
        ONLY_IF(literal_of(&method->values.items[method->outputs.items[i]]).data);
    return true;
}

static bool count_operator(Survey *survey, const char *name, bool is_delegated, bool is_backend) {
    pteron_operator_info *info = table_get(&survey->by_name, name, strlen(name));
    if (!info) {
        TRY(info = ARENA_NEW(survey->scratch, pteron_operator_info, 1));
        TRY(info->name = arena_string(survey->arena, name));
        info->delegated = is_delegated;
        info->supported = !is_backend && find_operator(name);
        TRY(table_put(survey->scratch, &survey->by_name, name, strlen(name), info));
        TRY(LIST_PUSH(survey->scratch, &survey->operators, info));
    }
    info->count++;
    return true;
}

static bool count_weights(Survey *survey, FileValues values) {
    for (uint32_t i = 0; i < values.count; i++) {
        const FileTensor *tensor =
            values.items[i].kind == FILE_TENSOR ? values.items[i].tensor : NULL;
        if (!tensor || !tensor->has_data || tensor->is_planned) continue;
        survey->has_sliced_constant |= tensor->is_cut_from_larger;
        const void *key = tensor->missing_key ? (const void *)tensor->missing_key : &tensor->data;
        size_t key_size = tensor->missing_key ? strlen(key) : sizeof tensor->data;
        if (table_get(&survey->constants, key, key_size)) continue;
        TRY(table_put(survey->scratch, &survey->constants, key, key_size, survey));
        survey->weight_bytes += tensor->data.size;
    }
    return true;
}

static bool survey_xnnpack(Survey *survey, FileRange range) {
    XnnpackBlob blob;
    TRY(xnnpack_decode(survey->pte, range, survey->scratch, &blob, survey->error));
    for (uint32_t i = 0; i < blob.node_count; i++)
        TRY(count_operator(survey, blob.nodes[i].name, true, false));
    return count_weights(survey, blob.values);
}

static bool survey_delegate(Survey *survey, const Delegate *delegate) {
    if (strcmp(delegate->backend, XNNPACK_BACKEND) == 0)
        return survey_xnnpack(survey, delegate->blob);
    if (strcmp(delegate->backend, VULKAN_BACKEND) != 0)
        return count_operator(survey, delegate->backend, true, true);
    VulkanBlob blob;
    TRY(vulkan_decode(survey->pte, delegate->blob, survey->scratch, &blob, survey->error));
    for (uint32_t i = 0; i < blob.call_count; i++)
        TRY(count_operator(survey, blob.calls[i].name, true, false));
    return count_weights(survey, blob.values);
}

static bool survey_method(Survey *survey, const PteMethod *method, pteron_method_info *info) {
    TRY(count_weights(survey, method->values));
    for (uint32_t i = 0; i < method->instruction_count; i++) {
        const Instruction *instruction = &method->instructions[i];
        if (instruction->kind == INSTRUCTION_KERNEL)
            TRY(count_operator(survey, instruction->name, false, false));
        if (instruction->kind == INSTRUCTION_DELEGATE) {
            TRY(survey_delegate(survey, instruction->delegate));
            info->delegate_calls++;
        }
    }
    pteron_operator_info *operators =
        ARENA_NEW(survey->arena, pteron_operator_info, survey->operators.count);
    TRY(operators);
    for (size_t i = 0; i < survey->operators.count; i++)
        operators[i] = *survey->operators.items[i];
    info->operators = operators;
    info->operator_count = survey->operators.count;
    info->weight_bytes = survey->weight_bytes;
    return true;
}

bool describe_method(const Pte *pte, const PteMethod *method, Arena *arena, Arena *scratch,
                     pteron_method_info *info, bool *has_sliced_constant, Error *error) {
    *info = (pteron_method_info){
        .name = method->name,
        .inputs = describe_values(method, method->inputs, arena),
        .input_count = method->inputs.count,
        .outputs = describe_values(method, method->outputs, arena),
        .output_count = method->outputs.count,
        .examples = list_literals(method, method->inputs, arena),
        .input_names = signature_names(method, RECORD_INPUT_NAME, arena),
        .output_names = signature_names(method, RECORD_OUTPUT_NAME, arena),
    };
    if (is_metadata(method)) TRY(info->constants = list_literals(method, method->outputs, arena));
    Survey survey = {.pte = pte, .arena = arena, .scratch = scratch, .error = error};
    bool surveyed = info->inputs && info->outputs && info->examples && info->input_names &&
                    info->output_names && survey_method(&survey, method, info);
    *has_sliced_constant |= survey.has_sliced_constant;
    return surveyed;
}
