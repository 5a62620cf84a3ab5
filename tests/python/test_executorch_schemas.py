"""The readers of src/format against the schemas of the installed ExecuTorch.

A field, tag or type that a new release adds fails here, until it is read or given a reason.
"""

import functools
import importlib.util
import re
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from operator_tables import ROOT, row_of, tables

EXECUTORCH = Path(importlib.util.find_spec("executorch").submodule_search_locations[0])


@dataclass(frozen=True)
class Reader:
    schema: str
    sources: str
    read: dict[str, str]
    """For each table, union or enum: `member=CONSTANT` of the sources, or `member=number`."""
    unread: dict[str, str] = field(default_factory=dict)
    """For each reason: `Table.member`, or a whole `Table`."""
    elsewhere: str = ""
    """What a test of its own checks."""


def sole_fields(**names: str) -> dict[str, str]:
    return {table: f"{name}=0" for table, name in names.items()}


VALUES = sole_fields(Int="int_val", Bool="bool_val", Double="double_val", String="string_val")
VALUES |= sole_fields(IntList="items", DoubleList="items", BoolList="items")
VALUE_TAGS = """Null=TAG_NULL Int=TAG_INT Bool=TAG_BOOL Double=TAG_DOUBLE String=TAG_STRING
    IntList=TAG_INT_LIST DoubleList=TAG_DOUBLE_LIST BoolList=TAG_BOOL_LIST"""
SEGMENTS = {
    "DataSegment": "offset=SEGMENT_OFFSET size=SEGMENT_SIZE",
    "NamedData": "key=NAMED_KEY segment_index=NAMED_SEGMENT",
}

PROGRAM = Reader(
    "schema/program.fbs",
    "pte.c pte.h container.c flat.h",
    VALUES
    | SEGMENTS
    | sole_fields(TensorList="items", OptionalTensorList="items")
    | sole_fields(Buffer="storage", BackendDelegateInlineData="data")
    | {
        "Program": """execution_plan=PROGRAM_METHODS constant_buffer=PROGRAM_CONSTANT_BUFFERS
            backend_delegate_data=PROGRAM_INLINE_BLOBS segments=PROGRAM_SEGMENTS
            constant_segment=PROGRAM_CONSTANT_SEGMENT named_data=PROGRAM_NAMED_DATA
            mutable_data_segments=PROGRAM_MUTABLE_SEGMENTS""",
        "SubsegmentOffsets": "segment_index=SUBSEGMENTS_SEGMENT offsets=SUBSEGMENTS_OFFSETS",
        "ExecutionPlan": """name=PLAN_NAME values=PLAN_VALUES inputs=PLAN_INPUTS
            outputs=PLAN_OUTPUTS chains=PLAN_CHAINS operators=PLAN_OPERATORS
            delegates=PLAN_DELEGATES""",
        "Chain": "instructions=CHAIN_INSTRUCTIONS",
        "Instruction": "instr_args=UNION_TAG",
        "InstructionArguments": """KernelCall=INSTRUCTION_KERNEL DelegateCall=INSTRUCTION_DELEGATE
            MoveCall=INSTRUCTION_MOVE JumpFalseCall=INSTRUCTION_JUMP_IF_FALSE
            FreeCall=INSTRUCTION_FREE""",
        "KernelCall": "op_index=CALL_INDEX args=CALL_ARGUMENTS",
        "DelegateCall": "delegate_index=CALL_INDEX args=CALL_ARGUMENTS",
        "MoveCall": "move_from=0 move_to=1",
        "JumpFalseCall": "cond_value_index=0 destination_instruction=1",
        "Operator": "name=OPERATOR_NAME overload=OPERATOR_OVERLOAD",
        "BackendDelegate": "id=DELEGATE_ID processed=DELEGATE_BLOB",
        "BackendDelegateDataReference": "location=BLOB_IS_SEGMENT index=BLOB_INDEX",
        "DataLocation": "INLINE=0 SEGMENT=1",
        "EValue": "val=UNION_TAG",
        "KernelTypes": f"""{VALUE_TAGS} Tensor=TAG_TENSOR TensorList=TAG_TENSOR_LIST
            OptionalTensorList=TAG_OPTIONAL_TENSOR_LIST""",
        "Tensor": """scalar_type=TENSOR_TYPE sizes=TENSOR_SIZES dim_order=TENSOR_ORDER
            data_buffer_idx=TENSOR_DATA_INDEX allocation_info=TENSOR_ALLOCATION
            shape_dynamism=TENSOR_DYNAMISM extra_tensor_info=TENSOR_EXTRA""",
        "TensorShapeDynamism": "STATIC=0 DYNAMIC_BOUND=1 DYNAMIC_UNBOUND=2",
        "AllocationDetails": """memory_id=ALLOCATION_ARENA memory_offset_low=ALLOCATION_OFFSET_LOW
            memory_offset_high=ALLOCATION_OFFSET_HIGH""",
        "ExtraTensorInfo": """mutable_data_segments_idx=EXTRA_MUTABLE_SEGMENT
            fully_qualified_name=EXTRA_NAME location=EXTRA_IS_EXTERNAL device_type=EXTRA_DEVICE""",
        "TensorDataLocation": "SEGMENT=0 EXTERNAL=1",
        "DeviceType": "CPU=0 CUDA=1",
    },
    {
        "it is always 0": """Program.version Tensor.storage_offset Tensor.layout""",
        "Pteron plans its own memory": """ExecutionPlan.non_const_buffer_sizes DelegateCall.scratch
            DelegateScratch FreeCall""",
        "a tensor on another device is refused": """ExtraTensorInfo.device_index
            ExecutionPlan.non_const_buffer_device NonConstBufferDevice""",
        "it tunes a delegate's own runtime": "BackendDelegate.compile_specs CompileSpec",
        "inputs and outputs are flat": "ExecutionPlan.container_meta_type ContainerMetadata",
        "the plan has them too": "Chain.inputs Chain.outputs",
        "it changes no result": "Tensor.requires_grad Chain.stacktrace FrameList Frame",
    },
)

FLAT_TENSOR = Reader(
    "extension/flat_tensor/serialize/flat_tensor.fbs",
    "container.c",
    SEGMENTS | {"FlatTensor": "segments=FLAT_TENSOR_SEGMENTS named_data=FLAT_TENSOR_NAMED_DATA"},
    {
        "it is always 0": "FlatTensor.version",
        "the program declares each tensor": "NamedData.tensor_layout TensorLayout",
    },
)

VULKAN = Reader(
    "backends/vulkan/serialization/schema.fbs",
    "vulkan.c blob.c flat.h",
    VALUES
    | sole_fields(ValueList="items", SymInt="value")
    | {
        "VkGraph": """chain=GRAPH_CHAIN values=GRAPH_VALUES input_ids=GRAPH_INPUTS
            output_ids=GRAPH_OUTPUTS constants=GRAPH_CONSTANTS""",
        "OperatorCall": "node_id=CALL_NODE_ID name=CALL_NAME args=CALL_ARGUMENTS",
        "VkValue": "value=UNION_TAG",
        "GraphTypes": f"""{VALUE_TAGS} VkTensor=TAG_TENSOR ValueList=TAG_VALUE_LIST
            SymInt=TAG_SYM_INT""",
        "VkTensor": "datatype=TENSOR_TYPE dims=TENSOR_SIZES constant_id=TENSOR_CONSTANT",
        "VkBytes": "offset=CONSTANT_OFFSET length=CONSTANT_LENGTH named_key=CONSTANT_KEY",
    },
    {
        "it is always 0": "VkGraph.version",
        "Pteron has its own shaders and layouts": """VkGraph.shaders VkGraph.storage_type_override
            VkGraph.memory_layout_override VkTensor.mem_obj_id VkTensor.storage_type
            VkTensor.memory_layout VkStorageType VkMemoryLayout""",
        "the caller's tensor has that type": "VkTensor.staging_datatype",
    },
    elsewhere="VkDataType",
)

XNNPACK = Reader(
    "backends/xnnpack/serialization/schema.fbs",
    "xnnpack.c blob.c flat.h",
    {
        "XNNGraph": "xnodes=GRAPH_NODES xvalues=GRAPH_VALUES constant_data=GRAPH_CONSTANTS",
        "ConstantDataOffset": "offset=CONSTANT_OFFSET size=CONSTANT_LENGTH named_key=CONSTANT_KEY",
        "XNode": "xnode_union=UNION_TAG output_min_max=NODE_BOUNDS",
        "OutputMinMax": "output_min=0 output_max=1",
        "XValue": "xvalue_union=UNION_TAG",
        "XValueUnion": "XNNTensorValue=TAG_TENSOR XNNQuantizedTensorValue=TAG_QUANTIZED_TENSOR",
        "XNNTensorValue": """datatype=TENSOR_TYPE dims=TENSOR_SIZES flags=TENSOR_FLAGS
            constant_buffer_idx=TENSOR_CONSTANT external_id=TENSOR_ARGUMENT id_out=TENSOR_ID""",
        "XNNQuantizedTensorValue": "tensor_value=QUANTIZED_TENSOR quant_params=QUANTIZED_FORM",
        "XNNQuantParams": """PerChannelQuant=PER_CHANNEL PerTensorQuant=PER_TENSOR
            PerTokenDynamicQuant=PER_TOKEN PerChannelGroupQuant=PER_GROUP""",
        "PerTensorQuant": "scale=UNIFORM_SCALE zero_point=UNIFORM_ZERO_POINT",
        "PerChannelQuant": """scale=CHANNEL_SCALES channel_dim=CHANNEL_AXIS
            scale_buffer_idx=CHANNEL_CONSTANT""",
        "PerChannelGroupQuant": """scale=GROUP_SCALES group_size=GROUP_SIZE
            scale_bf16=GROUP_BF16_SCALES scale_buffer_idx=GROUP_CONSTANT""",
    },
    {
        "it changes no result": "XNNGraph.version XNode.debug_handle",
        "no exporter writes it now": "XNNGraph.constant_buffer XNNGraph.mem_buffer_sizes Buffer",
        "other fields say as much": """XNNGraph.num_externs XNNGraph.input_ids XNNGraph.output_ids
            XNNTensorValue.num_dims PerChannelQuant.num_scales PerChannelGroupQuant.num_scales
            PerChannelGroupQuant.channel_dim""",
        "what XNNPACK quantizes as it runs stays in floating point": "PerTokenDynamicQuant",
    },
    elsewhere="XNNDatatype XNodeUnion",
)

# The nodes whose name in the schema is not ours, less underscores and in any case.
XNNPACK_NODE_NAMES = {
    "ApproxGelu": "approximate_gelu",
    "ArgMaxPooling2d": "argmax_pooling",
    "AvgPooling2d": "average_pooling",
    "Conv2d": "convolution",
    "ConvTranspose2d": "deconvolution",
    "DepthwiseConv2d": "depthwise_convolution",
    "Div": "divide",
    "GlobalAvgPooling2d": "global_average_pooling",
    "MaxPooling2d": "max_pooling",
    "ResizeBilinear2D": "resize_bilinear",
}

LACKING_SCALAR_TYPES = {
    "quantized operators take plain integers": "QINT8 QUINT8 QINT32 QUINT4X2 QUINT2X4",
    "no kernel of ExecuTorch computes with it": """BITS16 FLOAT8E5M2 FLOAT8E4M3FN FLOAT8E5M2FNUZ
        FLOAT8E4M3FNUZ""",
}


@dataclass(frozen=True)
class Member:
    number: int
    """A field's position, a union's tag, or an enum's value."""
    type: str


@functools.cache
def declarations(schema: str) -> dict[str, dict[str, Member]]:
    text = re.sub(r"//.*|\(.*?\)", "", (EXECUTORCH / schema).read_text())
    found = re.findall(r"\b(table|struct|union|enum)\s+(\w+)[^{]*\{(.*?)\}", text, re.DOTALL)
    unions = {name for kind, name, _ in found if kind == "union"}

    def members(kind, body):
        number = int(kind == "union")
        for name, type_, value in re.findall(
            r"(\w+)(?:\s*:\s*([\w.[\]]+))?(?:\s*=\s*(-?\w+))?", body
        ):
            number = int(value) if kind == "enum" and value else number
            yield name, Member(number, type_ or name)
            number += 2 if kind == "table" and type_ in unions else 1

    return {name: dict(members(kind, body)) for kind, name, body in found}


def source(name: str) -> str:
    return re.sub(r"/\*.*?\*/", "", (ROOT / "src/format" / name).read_text(), flags=re.DOTALL)


def constants(sources: str) -> dict[str, int]:
    values = {}
    for name in sources.split():
        for body in re.findall(r"\benum\b[\w ]*\{(.*?)\}", source(name), re.DOTALL):
            value = -1
            for constant, given in re.findall(r"(\w+)(?: = (\d+))?", body):
                values[constant] = value = int(given) if given else value + 1
    return values


def initializer(file: str, array: str) -> str:
    return re.search(rf"\b{array}\[\] = \{{(.*?)\}};", source(file), re.DOTALL)[1]


def words(by_reason: dict[str, str]) -> set[str]:
    return {word for listed in by_reason.values() for word in listed.split()}


def node_tables(reader: Reader) -> set[str]:
    return {node.type for node in declarations(reader.schema).get("XNodeUnion", {}).values()}


@pytest.mark.parametrize(
    "reader", [PROGRAM, FLAT_TENSOR, VULKAN, XNNPACK], ids=["pte", "ptd", "vulkan", "xnnpack"]
)
def test_every_member_is_read_in_its_place_or_has_a_reason(reader):
    schema, values = declarations(reader.schema), constants(reader.sources)
    ours = {
        f"{table}.{name}": int(values.get(number, number))
        for table, listed in reader.read.items()
        for name, number in re.findall(r"(\w+)=(\w+)", listed)
    }
    theirs = {
        f"{table}.{name}": member.number
        for table, members in schema.items()
        for name, member in members.items()
    }
    assert words(reader.unread) - {*schema, *theirs} == set(), "these are gone from the schema"
    passed_over = words(reader.unread) | set(reader.elsewhere.split()) | node_tables(reader)
    assert ours == {
        name: number
        for name, number in theirs.items()
        if not {name, name.partition(".")[0]} & passed_over
    }


def numbers(schema: str, enum: str) -> dict[str, int]:
    return {name: member.number for name, member in declarations(schema)[enum].items()}


@pytest.mark.parametrize("folder", ["schema", "extension/flat_tensor/serialize"])
def test_scalar_types_have_their_codes(folder):
    names = {"U8": "BYTE", "I8": "CHAR", "I16": "SHORT", "I32": "INT", "I64": "LONG"}
    names |= {"F16": "HALF", "F32": "FLOAT", "F64": "DOUBLE", "BF16": "BFLOAT16", "BOOL": "BOOL"}
    names |= {"U16": "UINT16", "U32": "UINT32", "U64": "UINT64"}
    rows = re.findall(r"(\d+), DTYPE_(\w+)", initializer("pte.c", "CODES"))
    theirs = numbers(f"{folder}/scalar_type.fbs", "ScalarType")
    for name in words(LACKING_SCALAR_TYPES):
        del theirs[name]
    assert {names[dtype]: int(code) for code, dtype in rows} == theirs


def test_vulkans_types_have_their_codes():
    kinds = {"U": "UINT", "I": "INT", "F": "FLOAT", "BOOL": "BOOL"}
    rows = re.findall(r"DTYPE_([A-Z]+)(\d*)", initializer("vulkan.c", "DTYPES"))
    ours = {kinds[kind] + bits: code for code, (kind, bits) in enumerate(rows)}
    assert ours | {"UNSET": 127} == numbers(VULKAN.schema, "VkDataType")


def test_xnnpacks_types_have_their_codes():
    held_as = {"fp32": "F32", "fp16": "F16", "bf16": "BF16", "int32": "I32", "pfp32": "F32"}
    held_as |= {"qint8": "I8, 8", "qcint8": "I8, 8", "quint8": "U8, 8", "qdint8": "F32, 0, true"}
    held_as |= {"qint32": "I32, 32", "qcint32": "I32, 32", "qpint8": "F32, 0, true"}
    held_as |= {"qcint4": "U8, 4", "qbint4": "U8, 4"}
    rows = re.findall(r"\{DTYPE_(.*?)\}", initializer("xnnpack.c", "VALUE_TYPES"))
    theirs = numbers(XNNPACK.schema, "XNNDatatype")
    assert dict(enumerate(rows, 1)) == {
        code: held_as.get(name.removeprefix("xnn_datatype_"), name)
        for name, code in theirs.items()
        if code
    }


def letters_for(name: str, member: Member) -> str:
    """Those that can stand for a field in NODE_KINDS."""
    if name.endswith("_id"):
        return "o" if name.startswith("output") else "t-"
    return {"uint": "i-", "float": "f", "[uint]": "l"}[member.type]


def test_xnnpacks_nodes_have_their_tags_and_fields():
    schema = declarations(XNNPACK.schema)
    macros = dict(re.findall(r'#define (\w+) "(.*)"', source("xnnpack.c")))
    rows = re.findall(r'\{"(.*?)", "?([\w-]+)"?\}', initializer("xnnpack.c", "NODE_KINDS"))
    names = [re.sub("^XNN(Static)?", "", node) for node in schema["XNodeUnion"]]
    assert [name.removeprefix("xnnpack::").replace("_", "") for name, _ in rows] == [
        XNNPACK_NODE_NAMES.get(name, name).lower().replace("_", "") for name in names
    ]
    lowered = {row for table in tables().values() for row in table}
    for (name, letters), node in zip(rows, schema["XNodeUnion"].values(), strict=True):
        assert row_of(name) in lowered
        letters, fields = macros.get(letters, letters), list(schema[node.type].items())
        assert all(each in letters_for(*at) for each, at in zip(letters, fields, strict=False)), (
            name
        )
        # A concatenation of fewer parts has no use for the fifth.
        assert {unread for unread, _ in fields[len(letters) :]} <= {"flags", "input5_id"}, name
