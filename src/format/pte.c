#include "format/pte.h"

#include <stdio.h>
#include <string.h>

#include "base/limits.h"
#include "format/bundle.h"
#include "format/container.h"
#include "format/signature.h"

/* Fields and union tags, as program.fbs orders them. */
enum {
    PROGRAM_METHODS = 1,
    PROGRAM_CONSTANT_BUFFERS,
    PROGRAM_INLINE_BLOBS,
    PROGRAM_CONSTANT_SEGMENT = 5,
    PROGRAM_MUTABLE_SEGMENTS,
};
enum {
    PLAN_NAME,
    PLAN_VALUES = 2,
    PLAN_INPUTS,
    PLAN_OUTPUTS,
    PLAN_CHAINS,
    PLAN_OPERATORS,
    PLAN_DELEGATES
};
enum { CHAIN_INSTRUCTIONS = 2 };
enum { CALL_INDEX, CALL_ARGUMENTS };
enum { OPERATOR_NAME, OPERATOR_OVERLOAD };
enum { DELEGATE_ID, DELEGATE_BLOB };
enum { BLOB_IS_SEGMENT, BLOB_INDEX };
enum { SUBSEGMENTS_SEGMENT, SUBSEGMENTS_OFFSETS };
enum {
    TENSOR_TYPE,
    TENSOR_SIZES = 2,
    TENSOR_ORDER,
    TENSOR_DATA_INDEX = 5,
    TENSOR_ALLOCATION,
    TENSOR_DYNAMISM = 8,
    TENSOR_EXTRA,
};
enum { ALLOCATION_ARENA, ALLOCATION_OFFSET_LOW, ALLOCATION_OFFSET_HIGH };
enum { EXTRA_MUTABLE_SEGMENT, EXTRA_NAME, EXTRA_IS_EXTERNAL, EXTRA_DEVICE };
enum {
    TAG_NULL = 1,
    TAG_INT,
    TAG_BOOL,
    TAG_DOUBLE,
    TAG_TENSOR,
    TAG_STRING,
    TAG_INT_LIST,
    TAG_DOUBLE_LIST,
    TAG_BOOL_LIST,
    TAG_TENSOR_LIST,
    TAG_OPTIONAL_TENSOR_LIST,
};

typedef struct Decoder {
    Pte *pte;
    Arena *arena;
    Error *error;
    Container container;
    FlatVector constant_buffers, constant_offsets, mutable_segments, inline_blobs;
} Decoder;

static bool decode_dtype(int64_t code, DType *out_dtype, Error *error) {
    static const struct {
        int code;
        DType dtype;
    } CODES[] = {
        {0, DTYPE_U8},   {1, DTYPE_I8},   {2, DTYPE_I16},  {3, DTYPE_I32},   {4, DTYPE_I64},
        {5, DTYPE_F16},  {6, DTYPE_F32},  {7, DTYPE_F64},  {11, DTYPE_BOOL}, {15, DTYPE_BF16},
        {27, DTYPE_U16}, {28, DTYPE_U32}, {29, DTYPE_U64},
    };
    for (size_t i = 0; i < COUNT_OF(CODES); i++) {
        *out_dtype = CODES[i].dtype;
        if (CODES[i].code == code) return true;
    }
    return FAIL(error, UNSUPPORTED,
                "a tensor has ExecuTorch's scalar type %d, which Pteron lacks; export with "
                "floats, integers or bools",
                (int)code);
}

static bool decode_order(FlatVector order, FileTensor *tensor, Error *error) {
    unsigned seen = 0;
    for (int i = 0; i < tensor->rank && order.count; i++) {
        uint64_t axis = flat_unsigned_at(order, (uint64_t)i);
        if (axis >= (uint64_t)tensor->rank || (seen >> axis & 1U))
            return FAIL_DAMAGED(error, "a tensor's dim_order is not an order of its axes");
        seen |= 1U << axis;
        tensor->order[i] = (int)axis;
    }
    return true;
}

/* The bytes of a table whose only field is a vector of them. */
static FileRange inline_bytes(FlatVector tables, uint64_t index) {
    FlatVector bytes = flat_vector(flat_table_at(tables, index), 0, 1);
    return (FileRange){.offset = bytes.at, .size = bytes.count};
}

/* From one of a segment's listed offsets to its end. */
static FileRange subsegment(Decoder *d, FlatTable table, FlatVector offsets, uint64_t index) {
    FileRange range =
        container_segment(&d->container, flat_unsigned(table, SUBSEGMENTS_SEGMENT, 4));
    uint64_t offset = MIN(flat_unsigned_at(offsets, index), range.size);
    return (FileRange){.offset = range.offset + offset, .size = range.size - offset};
}

static bool find_data(Decoder *d, FlatTable table, FileTensor *tensor) {
    FlatTable extra = flat_table(table, TENSOR_EXTRA);
    if (flat_unsigned(extra, EXTRA_IS_EXTERNAL, 1)) {
        const char *key = flat_string(extra, EXTRA_NAME, d->arena);
        return key && attach_named_data(tensor, &d->pte->named_data, key, d->error);
    }

    uint64_t index = flat_unsigned(table, TENSOR_DATA_INDEX, 4);
    if (index == 0) return true;
    FileRange range;
    if (tensor->is_planned) {
        FlatTable segment =
            flat_table_at(d->mutable_segments, flat_unsigned(extra, EXTRA_MUTABLE_SEGMENT, 8));
        range = subsegment(d, segment, flat_directory(segment, SUBSEGMENTS_OFFSETS, 8), index);
    } else if (d->constant_offsets.count) {
        FlatTable segment = flat_table(d->container.root, PROGRAM_CONSTANT_SEGMENT);
        range = subsegment(d, segment, d->constant_offsets, index);
    } else {
        range = inline_bytes(d->constant_buffers, index);
    }
    return attach_data(tensor, range, d->error);
}

/* The codes of the complex types are in the order of their parts'. */
enum { TYPE_HALF = 5, TYPE_COMPLEX_HALF = 8, TYPE_COMPLEX_DOUBLE = 10 };

static bool add_axis_of_parts(FileTensor *tensor, Error *error) {
    if (tensor->rank == MAX_RANK)
        return FAIL(error, UNSUPPORTED, "a complex tensor has rank %d; merge some of its axes",
                    MAX_RANK);
    tensor->is_complex = true;
    tensor->order[tensor->rank] = tensor->rank;
    tensor->sizes[tensor->rank++] = 2;
    return true;
}

static bool decode_tensor(Decoder *d, FlatTable table, FileValue *value) {
    FileTensor *tensor = ARENA_NEW(d->arena, FileTensor, 1);
    TRY(tensor);
    *value = (FileValue){FILE_TENSOR, .tensor = tensor};
    int64_t type = flat_signed(table, TENSOR_TYPE, 1);
    bool is_complex = type >= TYPE_COMPLEX_HALF && type <= TYPE_COMPLEX_DOUBLE;
    if (is_complex) type += TYPE_HALF - TYPE_COMPLEX_HALF;
    TRY(decode_dtype(type, &tensor->dtype, d->error));
    TRY(decode_sizes(flat_vector(table, TENSOR_SIZES, 4), tensor, d->error));
    TRY(decode_order(flat_vector(table, TENSOR_ORDER, 1), tensor, d->error));
    if (is_complex) TRY(add_axis_of_parts(tensor, d->error));
    if (flat_unsigned(flat_table(table, TENSOR_EXTRA), EXTRA_DEVICE, 1))
        return FAIL(d->error, UNSUPPORTED,
                    "a tensor is placed on a CUDA or other device; export the model from the CPU");
    tensor->is_dynamic = flat_unsigned(table, TENSOR_DYNAMISM, 1) != 0;

    FlatTable allocation = flat_table(table, TENSOR_ALLOCATION);
    tensor->is_planned = allocation.at != 0;
    tensor->arena = flat_unsigned(allocation, ALLOCATION_ARENA, 4);
    tensor->arena_offset = flat_unsigned(allocation, ALLOCATION_OFFSET_LOW, 4) |
                           flat_unsigned(allocation, ALLOCATION_OFFSET_HIGH, 4) << 32;
    return find_data(d, table, tensor);
}

static bool decode_value(Decoder *d, FlatTable table, const FileValues *values, FileValue *value) {
    FlatTable body = flat_table(table, UNION_BODY);
    uint64_t tag = flat_unsigned(table, UNION_TAG, 1);
    switch (tag) {
    case TAG_NULL: return true;
    case TAG_INT: *value = (FileValue){FILE_INT, .integer = flat_signed(body, 0, 8)}; return true;
    case TAG_BOOL:
        *value = (FileValue){FILE_BOOL, .integer = flat_signed(body, 0, 1) != 0};
        return true;
    case TAG_DOUBLE: *value = (FileValue){FILE_REAL, .real = flat_double(body, 0)}; return true;
    case TAG_TENSOR: return decode_tensor(d, body, value);
    case TAG_STRING: return decode_string(body, d->arena, value);
    case TAG_DOUBLE_LIST:
        return decode_literals(flat_vector(body, 0, 8), FILE_REAL, d->arena, value);
    case TAG_BOOL_LIST: return decode_literals(flat_vector(body, 0, 1), FILE_BOOL, d->arena, value);
    case TAG_INT_LIST:
    case TAG_TENSOR_LIST:
    case TAG_OPTIONAL_TENSOR_LIST:
        value->kind = FILE_REFERENCES;
        return decode_indices(flat_vector(body, 0, tag == TAG_INT_LIST ? 8 : 4),
                              tag == TAG_OPTIONAL_TENSOR_LIST ? -1 : 0, values, d->arena,
                              &value->references);
    default: return FAIL_DAMAGED(d->error, "a value is of an unknown kind");
    }
}

/* Every call looks its name up. One that is cut short is still that of nothing that Pteron has. */
static const char *join_name(Decoder *d, const char *name, const char *overload) {
    enum { MAX_NAME_SIZE = 512 };
    if (!name || !overload) return NULL;
    size_t size = MIN(strlen(name) + strlen(overload) + 2, (size_t)MAX_NAME_SIZE);
    char *joined = ARENA_NEW(d->arena, char, size);
    if (joined) (void)snprintf(joined, size, "%s%s%s", name, *overload ? "." : "", overload);
    return joined;
}

static const char *decode_operator_name(Decoder *d, FlatTable table) {
    const char *name = flat_string(table, OPERATOR_NAME, d->arena);
    return join_name(d, name, flat_string(table, OPERATOR_OVERLOAD, d->arena));
}

static bool decode_delegate(Decoder *d, FlatTable table, Delegate *delegate) {
    FlatTable blob = flat_table(table, DELEGATE_BLOB);
    uint64_t index = flat_unsigned(blob, BLOB_INDEX, 4);
    delegate->blob = flat_unsigned(blob, BLOB_IS_SEGMENT, 1)
                         ? container_segment(&d->container, index)
                         : inline_bytes(d->inline_blobs, index);
    delegate->backend = join_name(d, flat_string(table, DELEGATE_ID, d->arena), "");
    return delegate->backend;
}

/* What a method's calls refer to by index. */
typedef struct Callees {
    const char **operators;
    uint32_t operator_count;
    Delegate *delegates;
    uint32_t delegate_count;
} Callees;

static bool decode_callees(Decoder *d, FlatTable plan, Callees *callees) {
    FlatVector operators = flat_vector(plan, PLAN_OPERATORS, FLAT_REFERENCE);
    FlatVector delegates = flat_vector(plan, PLAN_DELEGATES, FLAT_REFERENCE);
    *callees = (Callees){ARENA_NEW(d->arena, const char *, operators.count), operators.count,
                         ARENA_NEW(d->arena, Delegate, delegates.count), delegates.count};
    TRY(callees->operators && callees->delegates);
    for (uint32_t i = 0; i < operators.count; i++)
        TRY(callees->operators[i] = decode_operator_name(d, flat_table_at(operators, i)));
    for (uint32_t i = 0; i < delegates.count; i++)
        TRY(decode_delegate(d, flat_table_at(delegates, i), &callees->delegates[i]));
    return true;
}

static bool decode_instruction(Decoder *d, FlatTable table, const PteMethod *method,
                               const Callees *callees, Instruction *instruction) {
    FlatTable body = flat_table(table, UNION_BODY);
    int64_t first = (int64_t)flat_unsigned(body, CALL_INDEX, 4);
    instruction->kind = (InstructionKind)flat_unsigned(table, UNION_TAG, 1);
    switch (instruction->kind) {
    case INSTRUCTION_KERNEL:
        if (first >= callees->operator_count) break;
        instruction->name = callees->operators[first];
        return decode_indices(flat_vector(body, CALL_ARGUMENTS, 4), 0, &method->values, d->arena,
                              &instruction->arguments);
    case INSTRUCTION_DELEGATE:
        if (first >= callees->delegate_count) break;
        instruction->delegate = &callees->delegates[first];
        return decode_indices(flat_vector(body, CALL_ARGUMENTS, 4), 0, &method->values, d->arena,
                              &instruction->arguments);
    case INSTRUCTION_MOVE:
    case INSTRUCTION_JUMP_IF_FALSE:
        instruction->source = decode_index(body.buffer, first, 0, &method->values);
        instruction->target = (uint32_t)flat_unsigned(body, 1, 4);
        if (instruction->kind == INSTRUCTION_MOVE
                ? instruction->target < method->values.count
                : instruction->target <= method->instruction_count)
            return true;
        break;
    case INSTRUCTION_FREE: return true;
    }
    return FAIL_DAMAGED(d->error, "an instruction refers to something that is not there");
}

static void mark_read(const PteMethod *method, Indices indices, bool *is_read) {
    for (uint32_t i = 0; i < indices.count; i++)
        if (indices.items[i] >= 0 && (uint32_t)indices.items[i] < method->values.count)
            is_read[indices.items[i]] = true;
}

/* The exporter declares a dynamic integer input as None. Nothing reads one that really is None. */
static bool find_integer_inputs(Decoder *d, PteMethod *method) {
    FileValue *values = method->values.items;
    bool *is_read = ARENA_NEW(d->arena, bool, method->values.count);
    TRY(is_read);
    for (uint32_t i = 0; i < method->instruction_count; i++)
        mark_read(method, method->instructions[i].arguments, is_read);
    for (uint32_t i = 0; i < method->values.count; i++)
        if (values[i].kind == FILE_REFERENCES) mark_read(method, values[i].references, is_read);
    for (uint32_t i = 0; i < method->inputs.count && method->values.count; i++) {
        int32_t input = method->inputs.items[i];
        if (values[input].kind == FILE_NONE && is_read[input]) values[input].kind = FILE_INT;
    }
    return true;
}

static bool decode_method(Decoder *d, FlatTable plan, PteMethod *method) {
    TRY(method->name = flat_string(plan, PLAN_NAME, d->arena));
    FlatVector values = flat_vector(plan, PLAN_VALUES, FLAT_REFERENCE);
    TRY(values_init(&method->values, values.count, d->arena, d->error));
    for (uint32_t i = 0; i < values.count; i++)
        TRY(decode_value(d, flat_table_at(values, i), &method->values, &method->values.items[i]));
    TRY(decode_indices(flat_vector(plan, PLAN_INPUTS, 4), 0, &method->values, d->arena,
                       &method->inputs));
    TRY(decode_indices(flat_vector(plan, PLAN_OUTPUTS, 4), 0, &method->values, d->arena,
                       &method->outputs));

    FlatVector chains = flat_vector(plan, PLAN_CHAINS, FLAT_REFERENCE);
    if (chains.count == 0) return true;
    if (chains.count > 1)
        return FAIL(d->error, UNSUPPORTED,
                    "method '%s' has several chains of instructions; export it with ExecuTorch 1.x",
                    method->name);
    Callees callees;
    TRY(decode_callees(d, plan, &callees));
    FlatVector code = flat_vector(flat_table_at(chains, 0), CHAIN_INSTRUCTIONS, FLAT_REFERENCE);
    TRY(method->instructions = ARENA_NEW(d->arena, Instruction, code.count));
    method->instruction_count = code.count;
    for (uint32_t i = 0; i < code.count; i++)
        TRY(decode_instruction(d, flat_table_at(code, i), method, &callees,
                               &method->instructions[i]));
    return find_integer_inputs(d, method);
}

static bool decode_methods(Decoder *d) {
    FlatTable root = d->container.root;
    d->constant_buffers = flat_vector(root, PROGRAM_CONSTANT_BUFFERS, FLAT_REFERENCE);
    d->constant_offsets =
        flat_vector(flat_table(root, PROGRAM_CONSTANT_SEGMENT), SUBSEGMENTS_OFFSETS, 8);
    d->mutable_segments = flat_vector(root, PROGRAM_MUTABLE_SEGMENTS, FLAT_REFERENCE);
    d->inline_blobs = flat_vector(root, PROGRAM_INLINE_BLOBS, FLAT_REFERENCE);

    FlatVector plans = flat_vector(root, PROGRAM_METHODS, FLAT_REFERENCE);
    TRY(d->pte->methods = ARENA_NEW(d->arena, PteMethod, plans.count));
    d->pte->method_count = plans.count;
    for (uint32_t i = 0; i < plans.count; i++)
        TRY(decode_method(d, flat_table_at(plans, i), &d->pte->methods[i]));
    return attach_signatures(d->pte, d->error);
}

bool pte_open(Pte *pte, const pteron_source *program, const pteron_source *data, size_t data_count,
              Error *error) {
    *pte = (Pte){0};
    Decoder d = {.pte = pte, .arena = &pte->arena, .error = error};
    TRY(pte->files = ARENA_NEW(d.arena, Source, data_count + 1));
    pte->file_count = data_count + 1;

    TRY(source_open(&pte->files[0], program, d.arena, error));
    pte->arena.limit = ((uint64_t)MAX_TABLE_MEBIBYTES << 20) + pte->files[0].size;
    TRY(bundle_unwrap(&pte->files[0], error));
    TRY(container_open_pte(&d.container, &pte->files[0], &pte->named_data, d.arena, error));
    for (size_t file = 1; file < pte->file_count; file++) {
        Container weights;
        TRY(source_open(&pte->files[file], &data[file - 1], d.arena, error));
        pte->arena.limit += pte->files[file].size;
        TRY(container_open_ptd(&weights, file, &pte->files[file], &pte->named_data, d.arena,
                               error));
    }

    bool decoded = decode_methods(&d);
    if (d.container.buffer.damaged) {
        error_clear(error); /* whatever else went wrong followed from that */
        return source_fail_damaged(&pte->files[0], error);
    }
    if (!decoded) error_prepend(error, "%s: ", pte->files[0].name);
    return decoded;
}

void pte_close(Pte *pte) {
    for (size_t i = 0; i < pte->file_count; i++)
        source_close(&pte->files[i]);
    arena_free(&pte->arena);
    *pte = (Pte){0};
}

bool pte_read(const Pte *pte, FileRange range, void *into, Error *error) {
    return range.size == 0 ||
           source_read(&pte->files[range.file], range.offset, (size_t)range.size, into, error);
}

bool pte_hash(const Pte *pte, FileRange range, Sha256 *hash, Error *error) {
    uint8_t bytes[1 << 16];
    for (uint64_t done = 0; done < range.size; done += sizeof bytes) {
        FileRange piece = {range.file, range.offset + done, MIN(range.size - done, sizeof bytes)};
        TRY(pte_read(pte, piece, bytes, error));
        sha256_add(hash, bytes, (size_t)piece.size);
    }
    return true;
}
