"""Writes a Llama of the zoo's sizes for llama.cpp: random weights in Q4_0, and no tokenizer."""

from pathlib import Path

import gguf
import numpy as np

from bench import llama_sizes as sizes
from bench import zoo

POOL_ROWS = 256  # Quantizing is slow, so each matrix takes its rows from a few that are ready.
FORMAT = gguf.GGMLQuantizationType.Q4_0


def write(file: Path) -> None:
    """This takes seconds, and holds one matrix in memory at a time."""
    random = np.random.default_rng(0)
    pools: dict[int, zoo.Array] = {
        width: gguf.quantize(random.normal(0, width**-0.5, (POOL_ROWS, width)), FORMAT)
        for width in (sizes.DIM, sizes.HIDDEN)
    }
    gain = np.ones(sizes.DIM, np.float32)
    norms, matrices = _norms(), _matrices()

    writer = gguf.GGUFWriter(file, "llama")
    _describe(writer)
    for name in norms:
        writer.add_tensor_info(f"{name}.weight", gain.shape, gain.dtype, gain.nbytes)
    for name, (rows, width) in matrices.items():
        row = pools[width][0]
        shape = (rows, len(row))
        writer.add_tensor_info(f"{name}.weight", shape, row.dtype, rows * row.nbytes, FORMAT)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()

    for _ in norms:
        writer.write_tensor_data(gain)
    for rows, width in matrices.values():
        writer.write_tensor_data(pools[width][random.integers(POOL_ROWS, size=rows)])
    writer.close()


def _describe(writer: gguf.GGUFWriter) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(sizes.VOCABULARY)
    writer.add_context_length(sizes.CONTEXT)
    writer.add_embedding_length(sizes.DIM)
    writer.add_feed_forward_length(sizes.HIDDEN)
    writer.add_block_count(sizes.LAYERS)
    writer.add_head_count(sizes.HEADS)
    writer.add_head_count_kv(sizes.KV_HEADS)
    writer.add_layer_norm_rms_eps(sizes.NORM_EPSILON)
    writer.add_rope_freq_base(sizes.ROPE_BASE)


def _norms() -> list[str]:
    block = ("attn_norm", "ffn_norm")
    return ["output_norm", *(f"blk.{n}.{name}" for n in range(sizes.LAYERS) for name in block)]


def _matrices() -> dict[str, tuple[int, int]]:
    """The rows and width of each, by name."""
    block = {
        "attn_q": (sizes.DIM, sizes.DIM),
        "attn_k": (sizes.KV_DIM, sizes.DIM),
        "attn_v": (sizes.KV_DIM, sizes.DIM),
        "attn_output": (sizes.DIM, sizes.DIM),
        "ffn_gate": (sizes.HIDDEN, sizes.DIM),
        "ffn_up": (sizes.HIDDEN, sizes.DIM),
        "ffn_down": (sizes.DIM, sizes.HIDDEN),
    }
    return {
        "token_embd": (sizes.VOCABULARY, sizes.DIM),
        "output": (sizes.VOCABULARY, sizes.DIM),
        **{f"blk.{n}.{name}": shape for n in range(sizes.LAYERS) for name, shape in block.items()},
    }
