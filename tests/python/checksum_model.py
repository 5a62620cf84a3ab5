"""A language model that says letters, each of which depends on every token before it.

Its state is recurrent, so a token that is taken twice, or not at all, changes what it says.
"""

import functools

import torch
from torch import nn
from torch.export import Dim

from harness import cached_folder

VOCABULARY, CONTEXT, CHUNK = 280, 2000, 512


class Checksum(nn.Module):
    def __init__(self):
        super().__init__()
        self.total = nn.Buffer(torch.zeros(1, dtype=torch.long))

    def forward(self, tokens, position):
        weights = (torch.arange(tokens.shape[1]) + position) % 89 + 1
        self.total.copy_((self.total + ((tokens + 1) * weights).sum()) % 9973)
        return (torch.arange(VOCABULARY) == ord("a") + self.total % 26).float()[None]


@functools.cache
def path():
    def write(folder):
        from executorch.exir import to_edge

        example = torch.ones(1, 3, dtype=torch.long), torch.zeros(1, dtype=torch.long)
        shapes = {1: Dim.DYNAMIC(max=CHUNK)}, None
        program = torch.export.export(Checksum(), example, dynamic_shapes=shapes)
        edge = to_edge(program, constant_methods={"get_max_context_len": CONTEXT})
        (folder / "model.pte").write_bytes(edge.to_executorch().buffer)

    return cached_folder("checksum", write, origin=Checksum) / "model.pte"


def answer(history, count) -> str:
    tokens = list(history)
    for _ in range(count):
        tokens.append(int(Checksum()(torch.tensor([tokens]), 0).argmax()))
    return bytes(tokens[len(history) :]).decode()
