import copy
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from executorch.devtools.inspector import numerical_comparator
from executorch.devtools.inspector._inspector_utils import propagate_back_debug_handle
from executorch.exir import to_edge
from executorch.exir.passes.constant_prop_pass import constant_prop_pass
from torch import nn
from torchao.quantization.pt2e import quantize_pt2e, quantizer

import faulty_library
import pteron
from traced import Net, changed, image, kept_net, line_of, traced_net

ROOT = Path(__file__).resolve().parents[2]


def test_sound_model_has_no_bad_operator(delegate, limits):
    net = traced_net(delegate)
    report = pteron.compare(net.path, net.args, graph="float", reference=net.exported)
    assert (report.first_bad, report.rerun) == (None, None)
    assert {"relu", "linear", "layer_norm", "silu", "tanh"} <= {v.node for v in report.values}
    compared = {(value.instruction, value.node_id) for value in report.values}
    assert report.uncompared == report.operators - len(compared)
    assert ("silu", "sigmoid 1 of 1") in {(value.node, value.part) for value in report.values}


@pytest.mark.parametrize("lowering", [None, "vulkan", "xnnpack"])
def test_saved_files_are_enough_for_a_comparison(lowering):
    path = kept_net(lowering)
    report = pteron.compare(path, reference=f"{path}.reference")
    assert report.first_bad is None
    assert {"relu", "linear", "tanh"} <= {value.node for value in report.values}


@pytest.mark.parametrize("module", ["conv", "batch_norm", "hidden", "layer_norm", "head"])
def test_changed_weight_is_found_at_its_line(delegate, module):
    net = traced_net(delegate)
    with changed(net.exported, f"{module}.weight") as reference:
        report = pteron.compare(net.path, net.args, reference=reference)
    fused = ["self.conv", "self.batch_norm", "relu"]
    lines = fused if delegate and f"self.{module}" in fused else [f"self.{module}"]
    assert report.first_bad.lines == tuple(map(line_of, lines))
    assert report.first_bad.file == Net.forward.__code__.co_filename
    assert report.rerun.bad


def test_xnnpack_nodes_are_compared_in_the_models_layout():
    net = traced_net("xnnpack")
    report = pteron.compare(net.path, net.args, reference=net.exported)
    assert report.first_bad is None
    assert {"relu", "linear", "layer_norm", "silu", "tanh"} <= {v.node for v in report.values}

    def spoil_channel_3(bias):
        return bias.index_fill(0, torch.tensor(3), 9)

    with changed(net.exported, "batch_norm.bias", spoil_channel_3) as reference:
        bad = pteron.compare(net.path, net.args, reference=reference).first_bad
    assert bad.lines == tuple(map(line_of, ["self.conv", "self.batch_norm", "relu"]))
    assert (bad.op, bad.worst[1]) == ("xnnpack::convolution", 3)


def test_figures_are_the_inspectors():
    net = traced_net()
    with changed(net.exported, "head.weight") as reference:
        last = pteron.compare(net.path, (image(),), reference=reference).values[-1]
        expected = reference.module()(image()).detach()
    with pteron.load(net.path) as model:
        got = torch.from_numpy(model.run(image())[0])
    for figure, name in [(last.mse, "MSE"), (last.l1, "L1"), (last.snr, "SNR")]:
        comparator = getattr(numerical_comparator, f"{name}Comparator")()
        assert figure == pytest.approx(comparator.element_compare(expected, got), rel=1e-4)
    errors = (got - expected).abs()
    assert last.max_error == pytest.approx(errors.max().item(), rel=1e-4)
    assert last.worst == np.unravel_index(errors.argmax().item(), errors.shape)
    assert last.got == pytest.approx(got[last.worst].item())
    assert last.expected == pytest.approx(expected[last.worst].item())


class Amplifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(4))

    def forward(self, x):
        x = x * self.gain
        return torch.sin(x)


def test_drift_is_told_from_a_wrong_operator(tmp_path):
    args = (torch.full((4,), 1000.0),)
    path = pteron.export(Amplifier(), args, tmp_path / "model.pte", lineage=True)
    with changed(torch.export.export(Amplifier(), args), "gain", lambda g: g + 5e-4) as reference:
        report = pteron.compare(path, args, reference=reference, tolerance=1e-2)
    assert report.first_bad.lines == (line_of("sin", Amplifier),)
    assert not report.rerun.bad


class InPlace(nn.Module):
    def forward(self, x):
        return x.add_(1).cos() * 2


def test_a_model_can_change_its_input(delegate, tmp_path):
    x, path = torch.randn(5), tmp_path / "model.pte"
    pteron.export(InPlace(), (x.clone(),), path, delegate=delegate, lineage=True)
    reference = torch.export.export(InPlace(), (x.clone(),))
    assert pteron.compare(path, (x.clone(),), reference=reference).first_bad is None
    lines = {line for each in pteron.profile(path, (x,)).dispatches for line in each.lines}
    assert line_of("cos", InPlace) in lines


class PooledContrast(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.tensor([1.0, 1.001]).view(2, 1, 1))
        self.contrast = nn.Parameter(torch.tensor([1.0, -1.0]).view(1, 2, 1, 1))

    def forward(self, x):
        pooled = nn.functional.max_pool2d(x * self.gain, 2)
        return nn.functional.conv2d(pooled, self.contrast)


def test_operator_is_told_from_the_one_whose_layout_it_shares(tmp_path):
    args = (torch.arange(24.0).view(1, 1, 4, 6).repeat(1, 2, 1, 1),)
    path = pteron.export(PooledContrast(), args, tmp_path / "model.pte", lineage=True)
    with changed(torch.export.export(PooledContrast(), args), "gain", torch.square) as reference:
        report = pteron.compare(path, args, reference=reference, tolerance=1e-2)
    assert report.first_bad.lines == (line_of("conv2d", PooledContrast),)
    assert not report.rerun.bad


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_nan_or_infinity_on_one_side_counts_at_any_tolerance(value):
    net = traced_net()
    with changed(
        net.exported, "head.bias", lambda bias: bias.index_fill(0, torch.tensor(5), value)
    ):
        bad = pteron.compare(net.path, (image(),), reference=net.exported, tolerance=1e9).first_bad
    assert (bad.line, bad.non_finite, bad.worst) == (line_of("self.head"), 2 * 4, (0, 0, 5))
    assert bad.max_error == math.inf


class HalfBlock(nn.Module):
    """Goes between 16 and 32 bits as a language model does, with steps that magnify a rounding."""

    def __init__(self, dtype):
        super().__init__()
        torch.manual_seed(0)
        self.project = nn.Linear(64, 64, dtype=dtype)
        self.gain = nn.Parameter(torch.ones(64))

    def forward(self, x, residual):
        wide = (self.project(x) + residual).float()
        normed = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5)
        scaled = torch.mul(normed, self.gain).to(x.dtype)
        scores = (scaled @ x.T + 100) * 3
        masked = (scores - 400) + torch.full((32,), torch.finfo(x.dtype).min, dtype=x.dtype)
        return scores.softmax(-1), scores.sin(), scaled.argmax(-1), scores * 1.01 > 303, masked


@pytest.mark.parametrize(
    ("dtype", "lowering"),
    [(torch.bfloat16, None), (torch.float16, None), (torch.float16, "vulkan")],
)
def test_roundings_to_16_bits_are_told_from_faults(dtype, lowering, tmp_path):
    module, args = HalfBlock(dtype), (*map(torch.clone, torch.randn(2, 32, 64).to(dtype)),)
    path = pteron.export(module, args, tmp_path / "model.pte", delegate=lowering, lineage=True)
    exported = torch.export.export(module, args)
    report = pteron.compare(path, args, reference=exported)
    assert report.first_bad is None
    assert any(value.max_error > 5e-2 * value.magnitude for value in report.values)

    # The float32 fault is far smaller than the error which reaches it.
    for name, factor, line in [("project.weight", 1.2, "self.project"), ("gain", 1.001, "mul")]:
        with changed(exported, name, lambda weight, factor=factor: weight * factor):
            report = pteron.compare(path, args, reference=exported)
        assert line_of(line, HalfBlock) in report.first_bad.lines
        assert report.rerun.bad


class Masked(nn.Module):
    def forward(self, x):
        scores = x.masked_fill(x > 5, -math.inf) * 2
        weights = torch.softmax(scores, -1)
        return weights + torch.log(x)


def test_first_infinity_is_found_without_lineage_and_masks_pass(tmp_path):
    x = torch.tensor([[1.0, 9.0, 2.0], [3.0, 4.0, 8.0]])
    path = pteron.export(Masked(), (x,), tmp_path / "model.pte")
    assert pteron.compare(path, (x,)).first_bad is None
    x[1, 1] = 0
    bad = pteron.compare(path, (x,)).first_bad
    assert (bad.op, bad.worst, bad.got, bad.line) == ("aten::log.out", (1, 1), -math.inf, None)
    with pytest.raises(pteron.FileError, match="no lineage"):
        pteron.compare(path, (x,), graph="export", reference=torch.export.export(Masked(), (x,)))


class WeightQuantizer(quantizer.Quantizer):
    def annotate(self, model):
        spec = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True).weight
        for node in model.graph.nodes:
            if node.target in (torch.ops.aten.conv2d.default, torch.ops.aten.linear.default):
                annotation = quantizer.QuantizationAnnotation({node.args[1]: spec}, _annotated=True)
                node.meta["quantization_annotation"] = annotation
        return model

    def validate(self, model):
        """Any model will do."""


def test_float_ancestor_shows_each_layers_quantization_error(tmp_path):
    args = (image(),)
    with pteron.lineage.record() as recording:
        unquantized = recording.add("float", torch.export.export(Net(), args))
        prepared = quantize_pt2e.prepare_pt2e(unquantized.module(), WeightQuantizer())
        prepared(*args)
        converted = quantize_pt2e.convert_pt2e(prepared)
        quantized = recording.add("quantized", torch.export.export(converted, args))
        manager = to_edge(quantized)
        edge = copy.deepcopy(manager.exported_program())
        constant_prop_pass(manager.exported_program(), custom_skip_targets=set())
        path = recording.save(manager.to_executorch(), tmp_path / "model.pte")

    assert not propagate_back_debug_handle(copy.deepcopy(unquantized), id(unquantized.graph), edge)
    inserted = pteron.lineage.trace(path, "float").inserted
    assert sum("dequantize_per_channel" in name for name in inserted) == 3
    assert pteron.compare(path, args, graph="quantized", reference=quantized).first_bad is None

    report = pteron.compare(path, args, graph="float", reference=unquantized)
    assert report.first_bad.lines == (line_of("self.conv"), line_of("self.batch_norm"))
    errors = {value.node: value.max_error for value in report.values}
    before, after = node_values(unquantized, args), node_values(quantized, args)
    for name, counterpart in [("batch_norm", "conv2d"), ("linear",) * 2, ("linear_1",) * 2]:
        expected = (before[name] - after[counterpart]).abs().max().item()
        assert errors[name] == pytest.approx(expected, rel=1e-2)


def node_values(exported, args):
    interpreter = torch.fx.Interpreter(exported.module(), garbage_collect_values=False)
    interpreter.run(*args)
    return {node.name: value for node, value in interpreter.env.items()}


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """A library in which one fused kernel is wrong."""
    return faulty_library.link("fused_fault.c", ["emit_task"], tmp_path_factory.mktemp("faulty"))


def test_fault_in_a_fused_kernel_is_found(delegate, faulty, tmp_path):
    net = traced_net(delegate)
    reference = pteron.lineage.save_reference(net.exported, net.args, tmp_path / "reference")
    script = """if True:
        import json, sys, pteron
        report = pteron.compare(sys.argv[1], reference=sys.argv[2])
        bad = report.first_bad
        print(json.dumps([bad.node, bad.lines, bad.only_when_fused, report.rerun.bad]))"""
    found = subprocess.check_output(
        [sys.executable, "-c", script, net.path, reference],
        env={**os.environ, "PTERON_LIBRARY": str(faulty), "PYTHONPATH": f"{ROOT}/python"},
    )
    assert json.loads(found) == ["tanh", [line_of("self.head"), line_of("tanh")], True, True]


def test_reference_of_another_shape_is_refused():
    net = traced_net()
    with pytest.raises(pteron.ArgumentError, match=r"input 0 has shape \[5, 3, 8, 8\]"):
        pteron.compare(net.path, (image(5),), reference=net.exported)
    with (
        changed(net.exported, "head.weight", lambda weight: weight[:7]),
        changed(net.exported, "head.bias", lambda bias: bias[:7]),
        pytest.raises(pteron.ArgumentError, match=r"linear_1 has shape \[2, 4, 7\].*\[\?,4,8\]"),
    ):
        pteron.compare(net.path, (image(),), reference=net.exported)
    with pytest.raises(pteron.ArgumentError, match="the reference fails at conv2d"):
        pteron.compare(net.path, (torch.ones(2, 2, 8, 8),), reference=net.exported)


def test_wrong_arguments_are_refused(tmp_path):
    net = traced_net()
    saved = pteron.lineage.save_reference(net.exported, (image(),), tmp_path / "reference")
    whole = saved.read_bytes()
    for message, args, options in [
        ("pass no others", (image(),), {"reference": saved}),
        ("damaged", (), {"reference": whole[:-16]}),
        ("incomplete download", (), {"reference": whole[:200]}),
        ("not a reference file", (), {"reference": net.path}),
        ("is a method; pass a torch.nn.Module", (image(),), {"reference": Net().forward}),
        ("takes 1 inputs, and got 0", (), {"reference": net.exported}),
        ("tolerance", (image(),), {"tolerance": -1}),
        ("pass a tuple", image(), {}),
    ]:
        with pytest.raises(pteron.Error, match=message):
            pteron.compare(net.path, args, **options)
