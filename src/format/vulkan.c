#include "format/vulkan.h"

#include "format/blob.h"

/* Fields and union tags, as the backend's schema.fbs orders them. */
enum { GRAPH_CHAIN = 1, GRAPH_VALUES, GRAPH_INPUTS, GRAPH_OUTPUTS, GRAPH_CONSTANTS };
enum { CALL_NODE_ID, CALL_NAME, CALL_ARGUMENTS };
enum { TENSOR_TYPE, TENSOR_SIZES, TENSOR_CONSTANT };
enum {
    TAG_NULL = 1,
    TAG_INT,
    TAG_DOUBLE,
    TAG_BOOL,
    TAG_TENSOR,
    TAG_INT_LIST,
    TAG_DOUBLE_LIST,
    TAG_BOOL_LIST,
    TAG_VALUE_LIST,
    TAG_STRING,
    TAG_SYM_INT,
};

static const DType DTYPES[] = {DTYPE_BOOL, DTYPE_U8,  DTYPE_I8,  DTYPE_I32,
                               DTYPE_F16,  DTYPE_F32, DTYPE_F64, DTYPE_I64};

typedef struct Decoder {
    Arena *arena;
    Error *error;
    Blob source;
    FlatVector constants;
} Decoder;

static bool decode_tensor(Decoder *d, FlatTable table, FileValue *value) {
    FileTensor *tensor = ARENA_NEW(d->arena, FileTensor, 1);
    TRY(tensor);
    *value = (FileValue){FILE_TENSOR, .tensor = tensor};
    uint64_t code = flat_unsigned(table, TENSOR_TYPE, 1);
    if (code >= COUNT_OF(DTYPES))
        return FAIL(d->error, UNSUPPORTED,
                    "a Vulkan tensor has type %d, which Pteron lacks; export with no delegate",
                    (int)code);
    tensor->dtype = DTYPES[code];
    tensor->is_dynamic = true; /* a blob does not say */
    TRY(decode_sizes(flat_vector(table, TENSOR_SIZES, 4), tensor, d->error));

    int64_t constant = flat_signed(table, TENSOR_CONSTANT, 4);
    return constant < 0 ||
           blob_attach_constant(&d->source, flat_table_at(d->constants, (uint64_t)constant), tensor,
                                d->arena, d->error);
}

static bool decode_value(Decoder *d, FlatTable table, const FileValues *values, FileValue *value) {
    FlatTable body = flat_table(table, UNION_BODY);
    switch (flat_unsigned(table, UNION_TAG, 1)) {
    case TAG_NULL: return true;
    case TAG_INT: *value = (FileValue){FILE_INT, .integer = flat_signed(body, 0, 8)}; return true;
    case TAG_SYM_INT:
        *value = (FileValue){FILE_INT, .integer = flat_signed(body, 0, 4)};
        return true;
    case TAG_BOOL:
        *value = (FileValue){FILE_BOOL, .integer = flat_signed(body, 0, 1) != 0};
        return true;
    case TAG_DOUBLE: *value = (FileValue){FILE_REAL, .real = flat_double(body, 0)}; return true;
    case TAG_TENSOR: return decode_tensor(d, body, value);
    case TAG_STRING: return decode_string(body, d->arena, value);
    case TAG_INT_LIST: return decode_literals(flat_vector(body, 0, 8), FILE_INT, d->arena, value);
    case TAG_DOUBLE_LIST:
        return decode_literals(flat_vector(body, 0, 8), FILE_REAL, d->arena, value);
    case TAG_BOOL_LIST: return decode_literals(flat_vector(body, 0, 1), FILE_BOOL, d->arena, value);
    case TAG_VALUE_LIST:
        value->kind = FILE_REFERENCES;
        return decode_indices(flat_vector(body, 0, 4), 0, values, d->arena, &value->references);
    default: return FAIL_DAMAGED(d->error, "a value of a Vulkan blob is of an unknown kind");
    }
}

static bool decode_graph(Decoder *d, FlatTable root, VulkanBlob *blob) {
    d->constants = flat_vector(root, GRAPH_CONSTANTS, FLAT_REFERENCE);
    FlatVector values = flat_vector(root, GRAPH_VALUES, FLAT_REFERENCE);
    TRY(values_init(&blob->values, values.count, d->arena, d->error));
    for (uint32_t i = 0; i < values.count; i++)
        TRY(decode_value(d, flat_table_at(values, i), &blob->values, &blob->values.items[i]));
    TRY(decode_indices(flat_vector(root, GRAPH_INPUTS, 4), 0, &blob->values, d->arena,
                       &blob->inputs));
    TRY(decode_indices(flat_vector(root, GRAPH_OUTPUTS, 4), 0, &blob->values, d->arena,
                       &blob->outputs));

    FlatVector chain = flat_vector(root, GRAPH_CHAIN, FLAT_REFERENCE);
    TRY(blob->calls = ARENA_NEW(d->arena, VulkanCall, chain.count));
    blob->call_count = chain.count;
    for (uint32_t i = 0; i < chain.count; i++) {
        FlatTable table = flat_table_at(chain, i);
        VulkanCall *call = &blob->calls[i];
        call->node_id = (uint32_t)flat_unsigned(table, CALL_NODE_ID, 4);
        TRY(call->name = flat_string(table, CALL_NAME, d->arena));
        TRY(decode_indices(flat_vector(table, CALL_ARGUMENTS, 4), 0, &blob->values, d->arena,
                           &call->arguments));
    }
    return true;
}

bool vulkan_decode(const Pte *pte, FileRange range, Arena *arena, VulkanBlob *blob, Error *error) {
    *blob = (VulkanBlob){0};
    Decoder d = {arena, error};
    TRY(blob_open(&d.source, pte, range, "VH00", "a Vulkan", arena, error));
    return blob_finish(&d.source, decode_graph(&d, d.source.root, blob), error);
}
