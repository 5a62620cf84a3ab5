"""Questions about exported programs and their nodes."""

from typing import Any


def state_names(program: Any) -> list[str]:
    """The placeholders of the buffers that an exported program mutates."""
    signature = program.graph_signature
    mutated = set(signature.buffers_to_mutate.values())
    return [name for name, buffer in signature.inputs_to_buffers.items() if buffer in mutated]
