"""What a run costs."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import pteron
from harness import Case, assert_matches
from test_normalization import Softmax


class Interleaved(Case):
    """The Vulkan partitioner leaves out erf, atan and cumsum, and so makes several blobs."""

    dynamic_shapes = ({0: Dim("rows", min=1, max=16)},)

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(8, 12), nn.Linear(12, 4)

    def examples(self):
        for rows in (16, 3, 16):
            yield (torch.randn(rows, 8),)

    def forward(self, x):
        hidden = self.first(x).erf() * 2
        return {"hidden": hidden, "result": self.second(hidden.cumsum(1)).atan().softmax(-1)}


def test_a_run_is_one_submit_and_one_readback(load, delegate):
    case = Interleaved()
    model = load(case)
    assert (model.methods["forward"].delegate_calls > 1) == (delegate == "vulkan")
    for inputs in case.inputs():
        assert_matches(model, case, [inputs])
        assert (model.last_run.submits, model.last_run.readbacks) == (1, 1)


def test_a_warm_run_allocates_nothing(load):
    case = Interleaved()
    model = load(case)
    for inputs in case.inputs():
        assert_matches(model, case, [inputs, inputs])
        assert model.last_run.allocations == 0


def test_only_live_elements_travel(load):
    model = load(Interleaved())
    reports = []
    for rows in (16, 1):
        outputs = model.run(np.ones((rows, 8), np.float32))
        reports.append(model.last_run)
        assert model.last_run.bytes_read_back >= sum(output.nbytes for output in outputs)
    large, small = reports
    assert small.bytes_read_back < large.bytes_read_back
    assert (small.suppressed, small.reason) == (False, "")


class Chain(Case):
    def examples(self):
        yield torch.randn(4, 32), torch.randn(32)

    def forward(self, x, y):
        return {"chain": ((x * y + 1).sigmoid() - x).relu() / 3}


def test_an_elementwise_chain_is_one_dispatch(load):
    model = load(Chain())
    assert_matches(model, Chain())
    assert model.last_run.dispatches == 1


class Deep(Case):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(16, 16) for _ in range(12))

    def examples(self):
        yield (torch.randn(2048, 16),)

    def forward(self, x):
        for layer in self.layers:
            x = x + F.relu(layer(x))
        return {"mean": x.mean(0)}


def test_activations_share_memory(load):
    case = Deep()
    model = load(case)
    assert_matches(model, case)
    ((x,),) = case.inputs()
    report = model.last_run
    assert x.nbytes <= report.peak_live_bytes <= 4 * x.nbytes
    assert report.activation_bytes <= 2 * report.peak_live_bytes


def test_default_limits_turn_optional_features_off(load, monkeypatch):
    monkeypatch.setenv("PTERON_LIMITS", "default")
    device = load(Chain()).device
    assert (device.subgroups, device.float16, device.timestamps) == (False, False, False)
    assert device.max_binding_bytes == 128 << 20
    assert device.name in [adapter.name for adapter in pteron.devices()]


def test_a_device_whose_subgroups_fail_the_probe_does_without(load, monkeypatch):
    monkeypatch.delenv("PTERON_LIMITS", raising=False)
    assert load(Softmax()).device.subgroups
    monkeypatch.setenv("PTERON_LIMITS", "bad-subgroups")
    model = load(Softmax())
    assert not model.device.subgroups
    assert_matches(model, Softmax())
