#include "format/xnnpack.h"

#include <string.h>

#include "format/blob.h"

/* Fields and union tags, as the backend's schema.fbs orders them. */
enum { GRAPH_NODES = 1, GRAPH_VALUES, GRAPH_CONSTANTS = 8 };
enum { NODE_BOUNDS = 3 };
enum { TAG_TENSOR = 1, TAG_QUANTIZED_TENSOR };
enum { QUANTIZED_TENSOR, QUANTIZED_FORM, QUANTIZED_PARAMETERS };
enum {
    TENSOR_TYPE,
    TENSOR_SIZES = 2,
    TENSOR_CONSTANT,
    TENSOR_ARGUMENT,
    TENSOR_FLAGS,
    TENSOR_ID,
};
enum { IS_INPUT = 1, IS_OUTPUT = 2 };
enum { PER_CHANNEL = 1, PER_TENSOR, PER_TOKEN, PER_GROUP };
enum { UNIFORM_SCALE, UNIFORM_ZERO_POINT };
enum { CHANNEL_SCALES, CHANNEL_AXIS, CHANNEL_CONSTANT };
enum { GROUP_SCALES, GROUP_SIZE = 2, GROUP_BF16_SCALES, GROUP_CONSTANT };

typedef struct ValueType {
    DType dtype;
    int quantized_bits; /* 0 if there are no scales in the file */
    bool is_quantized_as_it_runs;
} ValueType;

/* By code, from 1. */
static const ValueType VALUE_TYPES[] = {
    {DTYPE_F32},          {DTYPE_F16},     {DTYPE_I8, 8}, {DTYPE_U8, 8},        {DTYPE_I32, 32},
    {DTYPE_I8, 8},        {DTYPE_I32, 32}, {DTYPE_U8, 4}, {DTYPE_F32, 0, true}, {DTYPE_U8, 4},
    {DTYPE_F32, 0, true}, {DTYPE_I32},     {DTYPE_F32},   {DTYPE_BF16},
};

/* A letter for each field: a `t`ensor or None, an `o`utput, an `i`nteger, a `f`loat, a `l`ist of
 * integers, or `-` for one that says nothing new. */
typedef struct NodeKind {
    const char *name;
    const char *fields;
} NodeKind;

#define CONVOLUTION_FIELDS "iiii--iiii--iiittto"
#define POOLING_FIELDS "iiiiiiiiiito"

/* By union tag, from 1. */
static const NodeKind NODE_KINDS[] = {
    {"xnnpack::add", "tto"},
    {"xnnpack::fully_connected", "tttoi"},
    {"xnnpack::softmax", "to"},
    {"xnnpack::sigmoid", "to"},
    {"xnnpack::transpose", "-lto"},
    {"xnnpack::clamp", "to"},
    {"xnnpack::convolution", CONVOLUTION_FIELDS},
    {"xnnpack::divide", "tto"},
    {"xnnpack::resize_bilinear", "iitoi"},
    {"xnnpack::constant_pad", "llfto"},
    {"xnnpack::average_pooling", POOLING_FIELDS},
    {"xnnpack::minimum", "tto"},
    {"xnnpack::depthwise_convolution", CONVOLUTION_FIELDS},
    {"xnnpack::max_pooling", POOLING_FIELDS},
    {"xnnpack::multiply", "tto"},
    {"xnnpack::subtract", "tto"},
    {"xnnpack::floor", "to"},
    {"xnnpack::convert", "to"},
    {"xnnpack::global_average_pooling", "to"},
    {"xnnpack::reshape", "-lto"},
    {"xnnpack::argmax_pooling", "iiiiiitoo"},
    {"xnnpack::square_root", "to"},
    {"xnnpack::ceiling", "to"},
    {"xnnpack::hardswish", "to"},
    {"xnnpack::leaky_relu", "fto"},
    {"xnnpack::maximum", "tto"},
    {"xnnpack::negate", "to"},
    {"xnnpack::square", "to"},
    {"xnnpack::elu", "fto"},
    {"xnnpack::abs", "to"},
    {"xnnpack::prelu", "tto"},
    {"xnnpack::concatenate2", "itt--o"},
    {"xnnpack::concatenate3", "ittt-o"},
    {"xnnpack::concatenate4", "itttto"},
    {"xnnpack::slice", "-llto"},
    {"xnnpack::scaled_dot_product_attention", "ttttto"},
    {"xnnpack::batch_matrix_multiply", "ttoi"},
    {"xnnpack::concatenate5", "itttto-t"},
    {"xnnpack::deconvolution", CONVOLUTION_FIELDS},
    {"xnnpack::reciprocal_square_root", "to"},
    {"xnnpack::log", "to"},
    {"xnnpack::gelu", "to"},
    {"xnnpack::tanh", "to"},
    {"xnnpack::exp", "to"},
    {"xnnpack::sin", "to"},
    {"xnnpack::copy", "to"},
    {"xnnpack::cos", "to"},
    {"xnnpack::approximate_gelu", "to"},
};

typedef struct Decoder {
    Arena *arena;
    Error *error;
    XnnpackBlob *blob;
    Blob source;
    LIST(FileValue) values; /* the blob's tensors by id, then scales and the nodes' attributes */
    uint32_t tensor_count;
} Decoder;

static bool add_value(Decoder *d, FileValue value, int32_t *out_index) {
    *out_index = (int32_t)d->values.count;
    return d->values.count < INT32_MAX && LIST_PUSH(d->arena, &d->values, value);
}

static FileValue float_field(FlatTable table, int field) {
    uint32_t bits = (uint32_t)flat_unsigned(table, field, sizeof bits);
    return (FileValue){FILE_REAL, .real = dtype_read_real(DTYPE_F32, &bits, 0)};
}

static bool attach_vector(Decoder *d, FileTensor *tensor, FlatVector vector) {
    FileRange range = {0, d->source.tables_offset + vector.at,
                       (uint64_t)vector.count * (uint64_t)vector.width};
    return attach_data(tensor, range, d->error);
}

static bool attach_constant(Decoder *d, FileTensor *tensor, uint64_t index) {
    FlatVector constants = flat_directory(d->source.root, GRAPH_CONSTANTS, FLAT_REFERENCE);
    return blob_attach_constant(&d->source, flat_table_at(constants, index), tensor, d->arena,
                                d->error);
}

static bool decode_channel_scales(Decoder *d, FlatTable table, const FileTensor *tensor,
                                  FileTensor *scales, int *out_axis) {
    int64_t axis = flat_signed(table, CHANNEL_AXIS, 4);
    if (axis < 0 || axis >= tensor->rank)
        return FAIL_DAMAGED(d->error, "an XNNPACK tensor has scales for an axis that it lacks");
    *out_axis = (int)axis;
    *scales = (FileTensor){DTYPE_F32, 1, .sizes = {tensor->sizes[axis]}};
    uint64_t constant = flat_unsigned(table, CHANNEL_CONSTANT, 4);
    return constant ? attach_constant(d, scales, constant)
                    : attach_vector(d, scales, flat_vector(table, CHANNEL_SCALES, 4));
}

static bool decode_group_scales(Decoder *d, FlatTable table, const FileTensor *tensor,
                                FileTensor *scales) {
    int64_t size = flat_signed(table, GROUP_SIZE, 4);
    if (tensor->rank != 2 || size < 1 || tensor->sizes[1] % size)
        return FAIL_DAMAGED(d->error, "an XNNPACK tensor does not divide into its groups");
    *scales =
        (FileTensor){DTYPE_BF16, 2, {tensor->sizes[0], tensor->sizes[1] / size}, .order = {0, 1}};
    uint64_t constant = flat_unsigned(table, GROUP_CONSTANT, 4);
    if (constant) return attach_constant(d, scales, constant);
    FlatVector narrow = flat_vector(table, GROUP_BF16_SCALES, 2);
    if (narrow.count) return attach_vector(d, scales, narrow);
    scales->dtype = DTYPE_F32;
    return attach_vector(d, scales, flat_vector(table, GROUP_SCALES, 4));
}

static bool decode_quantization(Decoder *d, FlatTable table, int bits, FileTensor *tensor) {
    Quantization *quantization = ARENA_NEW(d->arena, Quantization, 1);
    FileTensor *scales = ARENA_NEW(d->arena, FileTensor, 1);
    TRY(quantization && scales);
    *quantization = (Quantization){tensor->dtype, .is_4_bit = bits == 4};
    tensor->quantization = quantization;

    FlatTable parameters = flat_table(table, QUANTIZED_PARAMETERS);
    FileValue scale = {FILE_TENSOR, .tensor = scales};
    switch (flat_unsigned(table, QUANTIZED_FORM, 1)) {
    case PER_TENSOR:
        scale = float_field(parameters, UNIFORM_SCALE);
        quantization->zero_point = flat_signed(parameters, UNIFORM_ZERO_POINT, 4);
        break;
    case PER_CHANNEL:
        TRY(decode_channel_scales(d, parameters, tensor, scales, &quantization->axis));
        break;
    case PER_GROUP: TRY(decode_group_scales(d, parameters, tensor, scales)); break;
    default: return FAIL_DAMAGED(d->error, "a quantized XNNPACK tensor has no scale");
    }
    if (bits == 4 && tensor->rank)
        tensor->sizes[tensor->rank - 1] = ceil_div(tensor->sizes[tensor->rank - 1], 2);
    return add_value(d, scale, &quantization->scale);
}

static int32_t tensor_id(Decoder *d, FlatTable table, int field) {
    FileValues tensors = {d->values.items, d->tensor_count};
    return decode_index(table.buffer, flat_signed(table, field, 4), 0, &tensors);
}

static bool decode_value(Decoder *d, FlatTable value) {
    FlatTable body = flat_table(value, UNION_BODY);
    bool is_wrapped = flat_unsigned(value, UNION_TAG, 1) == TAG_QUANTIZED_TENSOR;
    FlatTable table = is_wrapped ? flat_table(body, QUANTIZED_TENSOR) : body;
    uint64_t code = flat_unsigned(table, TENSOR_TYPE, 2);
    if (code == 0 || code > COUNT_OF(VALUE_TYPES))
        return FAIL(d->error, UNSUPPORTED,
                    "an XNNPACK tensor has type %d, which Pteron lacks; export with no delegate",
                    (int)code);
    ValueType type = VALUE_TYPES[code - 1];
    FileTensor *tensor = ARENA_NEW(d->arena, FileTensor, 1);
    TRY(tensor);
    *tensor = (FileTensor){type.dtype, .is_dynamic = true}; /* a blob does not say */
    tensor->is_quantized_as_it_runs = type.is_quantized_as_it_runs;
    TRY(decode_sizes(flat_vector(table, TENSOR_SIZES, 4), tensor, d->error));
    if (type.quantized_bits)
        TRY(decode_quantization(d, is_wrapped ? body : (FlatTable){value.buffer, 0},
                                type.quantized_bits, tensor));

    int32_t id = tensor_id(d, table, TENSOR_ID);
    d->values.items[id] = (FileValue){FILE_TENSOR, .tensor = tensor};
    uint64_t constant = flat_unsigned(table, TENSOR_CONSTANT, 4);
    uint64_t flags = flat_unsigned(table, TENSOR_FLAGS, 4);
    if (constant) {
        /* XNNPACK has no rank 0, so this is how a number is written. */
        if (tensor->rank == 1 && tensor->sizes[0] == 1 && !tensor->quantization) tensor->rank = 0;
        TRY(attach_constant(d, tensor, constant));
    } else if (tensor->quantization && !(flags & IS_INPUT)) {
        tensor->dtype = DTYPE_F32;
    }
    XnnpackPort port = {id, (uint32_t)flat_unsigned(table, TENSOR_ARGUMENT, 4), flags & IS_OUTPUT};
    return !(flags & (IS_INPUT | IS_OUTPUT)) || LIST_PUSH(d->arena, &d->blob->ports, port);
}

static bool decode_argument(Decoder *d, FlatTable table, int field, char letter,
                            int32_t *out_index) {
    FileValue value = {FILE_INT, .integer = flat_signed(table, field, 4)};
    switch (letter) {
    case 't': *out_index = value.integer == -1 ? -1 : tensor_id(d, table, field); return true;
    case 'f': value = float_field(table, field); break;
    case 'l': TRY(decode_literals(flat_vector(table, field, 4), FILE_INT, d->arena, &value)); break;
    default: break;
    }
    return add_value(d, value, out_index);
}

static bool decode_node(Decoder *d, FlatTable table, XnnpackNode *node) {
    uint64_t tag = flat_unsigned(table, UNION_TAG, 1);
    if (tag == 0 || tag > COUNT_OF(NODE_KINDS))
        return FAIL(d->error, UNSUPPORTED,
                    "an XNNPACK node is of kind %d, which Pteron lacks; export with no delegate",
                    (int)tag);
    const NodeKind *kind = &NODE_KINDS[tag - 1];
    int32_t *arguments = ARENA_NEW(d->arena, int32_t, strlen(kind->fields) + 2);
    int32_t *results = ARENA_NEW(d->arena, int32_t, 2);
    TRY(arguments && results);
    uint32_t count = 0;
    uint32_t result_count = 0;

    FlatTable body = flat_table(table, UNION_BODY);
    for (int field = 0; kind->fields[field]; field++) {
        char letter = kind->fields[field];
        if (letter == 'o')
            results[result_count++] = tensor_id(d, body, field);
        else if (letter != '-')
            TRY(decode_argument(d, body, field, letter, &arguments[count++]));
    }
    FlatTable bounds = flat_table(table, NODE_BOUNDS);
    for (int field = 0; field < 2; field++) {
        FileValue bound = bounds.at ? float_field(bounds, field) : (FileValue){.kind = FILE_NONE};
        TRY(add_value(d, bound, &arguments[count++]));
    }
    FileValue list = {FILE_REFERENCES, .references = {results, result_count}};
    *node = (XnnpackNode){kind->name, {arguments, count + 1}};
    return add_value(d, list, &arguments[count]);
}

static bool decode_graph(Decoder *d) {
    XnnpackBlob *blob = d->blob;
    FlatVector tensors = flat_vector(d->source.root, GRAPH_VALUES, FLAT_REFERENCE);
    TRY(values_init(&blob->values, tensors.count, d->arena, d->error));
    d->values.items = blob->values.items;
    d->values.count = d->values.capacity = d->tensor_count = tensors.count;
    for (uint32_t i = 0; i < tensors.count; i++)
        TRY(decode_value(d, flat_table_at(tensors, i)));

    FlatVector nodes = flat_vector(d->source.root, GRAPH_NODES, FLAT_REFERENCE);
    TRY(blob->nodes = ARENA_NEW(d->arena, XnnpackNode, nodes.count));
    blob->node_count = nodes.count;
    for (uint32_t i = 0; i < nodes.count; i++)
        TRY(decode_node(d, flat_table_at(nodes, i), &blob->nodes[i]));
    blob->values = (FileValues){d->values.items, (uint32_t)d->values.count};
    return true;
}

bool xnnpack_decode(const Pte *pte, FileRange range, Arena *arena, XnnpackBlob *blob,
                    Error *error) {
    *blob = (XnnpackBlob){0};
    Decoder d = {arena, error, blob};
    TRY(blob_open(&d.source, pte, range, "XH00", "an XNNPACK", arena, error));
    return blob_finish(&d.source, decode_graph(&d), error);
}
