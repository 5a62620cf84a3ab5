"""Questions about exported programs and their nodes, in the ATen dialect or the edge dialect."""

import math
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq
from torch.utils import _pytree as pytree


def graph_modules(program: Any) -> list[Any]:
    """Of a program or a graph module: its own, and those of its branches and loops."""
    root = getattr(program, "graph_module", program)
    return [module for module in root.modules() if isinstance(module, torch.fx.GraphModule)]


def all_nodes(program: Any) -> list[Any]:
    return [node for module in graph_modules(program) for node in module.graph.nodes]


def state_names(program: Any) -> list[str]:
    """The placeholders of the buffers that an exported program mutates."""
    signature = program.graph_signature
    mutated = set(signature.buffers_to_mutate.values())
    return [name for name, buffer in signature.inputs_to_buffers.items() if buffer in mutated]


def is_constant(node: Any, program: Any) -> bool:
    signature = program.graph_signature
    return node.op == "placeholder" and not (
        node.name in signature.user_inputs or node.name in state_names(program)
    )


def operator_name(node: Any) -> str:
    """Such as "addmm", with no namespace or overload. It is empty if the node calls no operator."""
    schema = getattr(getattr(node, "target", None), "_schema", None)
    return str(schema.name).partition("::")[2] if schema else ""


def argument(node: Any, name: str) -> Any:
    """An argument of an operator, whether it is given by position, by name or by default."""
    for index, declared in enumerate(node.target._schema.arguments):
        if declared.name == name:
            if index < len(node.args):
                return node.args[index]
            return node.kwargs.get(name, declared.default_value)
    raise KeyError(name)


def value(node: Any) -> Any:
    """The fake tensor, symbolic number or tuple of them that stands for a node's result."""
    return node.meta.get("val")


def is_tensor(node: Any) -> bool:
    return isinstance(node, torch.fx.Node) and isinstance(value(node), torch.Tensor)


def has_complex_values(program: Any) -> bool:
    return any(value(node).is_complex() for node in filter(is_tensor, all_nodes(program)))


def uncloned(node: Any) -> Any:
    while operator_name(node) == "_clone_dim_order":
        node = node.args[0]
    return node


def dynamic_axis_count(node: Any) -> int:
    return sum(not isinstance(size, int) for size in value(node).shape)


def is_same_shape(first: Any, second: Any) -> bool:
    """Whether two shapes are equal in every run. Unlike `==`, this adds no guard to the program."""
    return bool(statically_known_true(sym_eq(tuple(first), tuple(second))))


def has_non_finite_argument(node: Any) -> bool:
    arguments = pytree.tree_leaves((node.args, node.kwargs))
    return any(isinstance(number, float) and not math.isfinite(number) for number in arguments)
