"""Pretrained models on real input, as ExecuTorch's own recipes export them. The zoo keeps them."""

import functools

import numpy as np
import pytest
import timm
import torch
from backend_suite import export
from bench import vision, zoo
from bench.export import ensure_folder
from pretrained import MiniLM, ViT, photographs
from test_quantized_layers import quantized_graph

import pteron
from harness import Case

FLOWS = ("xnnpack", "undelegated")
CATS, CUPS = {281, 282, 285}, {967, 968}  # ImageNet's classes.


@torch.no_grad()
def write_cases(folder, module, examples):
    cases = [zoo.Case([x.numpy() for x in each], [module(*each).numpy()]) for each in examples]
    zoo.write_cases(folder, cases)


def write_encoder(kind, flow, folder):
    module = kind().eval()
    examples = list(module.examples())
    write_cases(folder, module, examples)
    (folder / "model.pte").write_bytes(export(module, examples[0], module.dynamic_shapes, flow))


@functools.cache
def checked_run(kind, flow) -> tuple[list[zoo.Array], pteron.RunReport]:
    name = f"{kind.__name__.lower()}-{flow}"
    folder = ensure_folder(zoo.default_root() / name, functools.partial(write_encoder, kind, flow))
    results = []
    with pteron.load(folder / "model.pte") as model:
        for case in zoo.read_cases(folder):
            outputs = model.run(*case.inputs)
            error = zoo.relative_error(outputs, case.outputs)
            print(f"{name}: error {error:.1e} in {model.last_run.dispatches} dispatches")
            assert error <= zoo.TOLERANCE
            results.append(outputs[0][0])
        return results, model.last_run


@pytest.mark.parametrize("flow", FLOWS)
def test_minilm_embeds_sentences(flow):
    (cat, kitten, rates, _), _ = checked_run(MiniLM, flow)
    assert cat @ kitten > 0.5 > cat @ rates


@pytest.mark.parametrize("flow", FLOWS)
def test_vit_classifies_photographs(flow):
    (cat, coffee), _ = checked_run(ViT, flow)
    assert cat.argmax() in CATS
    assert coffee.argmax() in CUPS


@pytest.mark.parametrize("kind", [MiniLM, ViT])
def test_xnnpack_costs_an_encoder_no_dispatches(kind):
    (_, delegated), (_, undelegated) = (checked_run(kind, flow) for flow in FLOWS)
    assert delegated.dispatches <= undelegated.dispatches


class Classifier(Case):
    def __init__(self, name):
        super().__init__()
        self.model = (
            timm.create_model(name, pretrained=True)
            if name.endswith("in1k")
            else vision.build(name)
        )

    def examples(self):
        return [(2 * picture,) for picture in photographs()]

    def forward(self, picture):
        return self.model(picture)


def write_int8(name, folder):
    case = Classifier(name).eval()
    write_cases(folder, case, case.inputs())
    quantized = quantized_graph(case, is_per_channel=True)
    (folder / "model.pte").write_bytes(export(quantized, case.inputs()[0], None, "xnnpack"))


@pytest.mark.parametrize("name", ["resnet18.a1_in1k", "mobilenet_v2"])
def test_int8_is_as_accurate_as_on_the_cpu(name):
    """The MobileNet has the zoo's seeded weights."""
    from executorch.runtime import Runtime

    folder = ensure_folder(zoo.default_root() / f"{name}-int8", functools.partial(write_int8, name))
    cases = zoo.read_cases(folder)
    on_cpu = Runtime.get().load_program(folder / "model.pte").load_method("forward")
    exact = np.stack([case.outputs[0] for case in cases])
    theirs = [on_cpu.execute([torch.from_numpy(case.inputs[0])])[0].clone() for case in cases]
    with pteron.load(folder / "model.pte") as model:
        ours = [model.run(*case.inputs)[0] for case in cases]
    ratio = np.linalg.norm(np.stack(ours) - exact) / np.linalg.norm(np.stack(theirs) - exact)
    print(f"{name}: {ratio:.2f} times the CPU's error")
    assert ratio <= 1.5
