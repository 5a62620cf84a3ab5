"""LSTM, GRU and RNN, at any length from one file."""

import torch
from torch import nn
from torch.export import Dim
from torch.utils import _pytree as pytree

import pteron
from harness import Case, assert_matches, exported


class Layers(Case):
    dynamic_shapes = ({0: Dim("length", max=2000), 1: Dim("batch", max=8)},)

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleDict(
            {
                "lstm": nn.LSTM(6, 10, 2, bidirectional=True),
                "wide lstm": nn.LSTM(6, 70),
                "projected": nn.LSTM(6, 9, proj_size=4),
                "gru": nn.GRU(6, 7, batch_first=True),
                "wide gru": nn.GRU(6, 66, bias=False),
                "tanh": nn.RNN(6, 3),
                "relu": nn.RNN(6, 5, nonlinearity="relu"),
            }
        )

    def examples(self):
        for length, batch in ((4, 3), (1, 1), (600, 5)):
            yield (torch.randn(length, batch, 6),)

    def forward(self, x):
        results = {name: layer(x) for name, layer in self.layers.items()}
        for name in ("lstm", "projected", "gru"):
            results[f"{name}, resumed"] = self.layers[name](x, results[name][1])
        return {pytree.keystr(path): y for path, y in pytree.tree_leaves_with_path(results)}


def test_matches_pytorch(limits):
    with pteron.load(exported(Layers())) as model:
        assert_matches(model, Layers())


class Speech(Case):
    dynamic_shapes = ({1: Dim("length", max=2000)},)

    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(16, 256, 2, batch_first=True)

    def examples(self):
        for length in (8, 1, 2000):
            yield (torch.randn(1, length, 16),)

    def forward(self, x):
        return {"states": self.lstm(x)[0]}


def test_one_file_takes_1_to_2000_steps(delegate):
    with pteron.load(exported(Speech(), delegate)) as model:
        assert_matches(model, Speech())
