#include "format/lone_blob.h"

#include <string.h>

#include "base/limits.h"
#include "format/vulkan.h"

/* Each named weight becomes a file, as long as the largest tensor that it holds. */
static bool add_weight(Pte *pte, const FileTensor *tensor, const pteron_blob_options *options) {
    const char *key = tensor->missing_key;
    FileRange *range = table_get(&pte->named_data, key, strlen(key));
    if (!range) {
        TRY(range = ARENA_NEW(&pte->arena, FileRange, 1));
        TRY(table_put(&pte->arena, &pte->named_data, key, strlen(key), range));
        range->file = pte->file_count++;
    }
    range->size = MAX(range->size, tensor->data.size);
    pte->files[range->file] = (Source){key, range->size, .weights = options};
    return true;
}

static bool add_weights(Pte *pte, FileValues values, const pteron_blob_options *given) {
    const pteron_blob_options *options = arena_copy(&pte->arena, given, sizeof *given);
    Source *files = ARENA_NEW(&pte->arena, Source, (size_t)values.count + 1);
    TRY(options && files);
    files[0] = pte->files[0];
    pte->files = files;
    for (const FileValue *value = values.items; value < values.items + values.count; value++)
        if (options->read_weight && value->kind == FILE_TENSOR && value->tensor->missing_key)
            TRY(add_weight(pte, value->tensor, options));
    return true;
}

/* A blob can narrow its caller's types, and does not say where. The wide ones lose nothing. */
static DType widened(DType dtype) {
    return dtype == DTYPE_I32 ? DTYPE_I64 : dtype == DTYPE_F16 ? DTYPE_F32 : dtype;
}

static bool declare_argument(FileValue *argument, const FileValue *inner, Arena *arena) {
    *argument = *inner;
    if (inner->kind == FILE_REFERENCES || inner->kind == FILE_LITERALS) argument->kind = FILE_NONE;
    if (inner->kind != FILE_TENSOR) return true;
    FileTensor tensor = {widened(inner->tensor->dtype), inner->tensor->rank, .is_dynamic = true};
    memcpy(tensor.sizes, inner->tensor->sizes, sizeof tensor.sizes);
    memcpy(tensor.order, inner->tensor->order, sizeof tensor.order);
    return (argument->tensor = arena_copy(arena, &tensor, sizeof tensor));
}

static bool add_method(Pte *pte, const VulkanBlob *blob, FileRange range, Error *error) {
    Arena *arena = &pte->arena;
    uint32_t inputs = blob->inputs.count;
    uint32_t count = inputs + blob->outputs.count;
    int32_t *indices = ARENA_NEW(arena, int32_t, count);
    FileValues values;
    TRY(indices && values_init(&values, count, arena, error));
    for (uint32_t i = 0; i < count; i++) {
        int32_t inner = i < inputs ? blob->inputs.items[i] : blob->outputs.items[i - inputs];
        indices[i] = (int32_t)i;
        TRY(declare_argument(&values.items[i], &blob->values.items[inner], arena));
    }
    Delegate delegate = {VULKAN_BACKEND, range};
    Instruction call = {INSTRUCTION_DELEGATE, .arguments = {indices, count},
                        .delegate = arena_copy(arena, &delegate, sizeof delegate)};
    PteMethod method = {"forward",
                        values,
                        {indices, inputs},
                        {indices + inputs, count - inputs},
                        arena_copy(arena, &call, sizeof call),
                        1};
    TRY(call.delegate && method.instructions);
    TRY(pte->methods = arena_copy(arena, &method, sizeof method));
    pte->method_count = 1;
    return true;
}

bool pte_open_blob(Pte *pte, const pteron_source *blob, const pteron_blob_options *options,
                   Error *error) {
    *pte = (Pte){.is_lone_blob = true};
    TRY(pte->files = ARENA_NEW(&pte->arena, Source, 1));
    pte->file_count = 1;
    TRY(source_open(pte->files, blob, &pte->arena, error));
    pte->arena.limit = ((uint64_t)MAX_TABLE_MEBIBYTES << 20) + pte->files->size;
    FileRange whole = {.size = pte->files->size};
    VulkanBlob decoded;
    return vulkan_decode(pte, whole, &pte->arena, &decoded, error) &&
           add_weights(pte, decoded.values, options) && add_method(pte, &decoded, whole, error);
}

bool pte_fix_blob_sizes(Pte *pte) {
    FileValues values = pte->methods->values;
    for (FileValue *value = values.items; value < values.items + values.count; value++) {
        if (value->kind != FILE_TENSOR) continue;
        FileTensor tensor = *value->tensor;
        tensor.is_dynamic = false;
        TRY(value->tensor = arena_copy(&pte->arena, &tensor, sizeof tensor));
    }
    return true;
}
