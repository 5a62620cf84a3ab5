"""The benchmark, on a zoo in which one small module stands in for the real models."""

import json
import shutil
import sys
import time
from pathlib import Path

import pytest
import torch

import pteron

# The benchmark is never installed.
sys.path.append(str(Path(__file__).resolve().parents[2]))

from bench import isolation, kernels, runners, table, zoo
from bench.__main__ import main
from bench.comparison import Comparison, Outcome
from bench.measure import Measurement

RIGHT, WRONG = "squeezenet1_1", "resnet50"
PICTURES = [torch.randn(1, 3, 8, 8, generator=torch.Generator().manual_seed(n)) for n in range(2)]


@pytest.fixture(scope="module")
def module():
    torch.manual_seed(0)
    layers = torch.nn.Conv2d(3, 4, 3), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()
    return torch.nn.Sequential(*layers).eval().requires_grad_(False)


@pytest.fixture(scope="module")
def root(module, tmp_path_factory):
    """WRONG expects its first output again for its second input, as a stale replay would give."""
    root = tmp_path_factory.mktemp("zoo")
    for model, answered in ((RIGHT, PICTURES), (WRONG, PICTURES[:1] * 2)):
        folder = root / f"{model}-vulkan-b1"
        folder.mkdir()
        pteron.export(module, PICTURES[:1], folder / "model.pte")
        pairs = zip(PICTURES, answered, strict=True)
        zoo.write_cases(folder, [zoo.Case([x.numpy()], [module(y).numpy()]) for x, y in pairs])
    return root


def test_a_wrong_result_gets_no_time_and_the_run_goes_on(root, tmp_path, capsys):
    output = tmp_path / "results.json"
    arguments = f"-m {WRONG} {RIGHT} --variants b1 --no-peers --seconds 0".split()
    assert main([*arguments, "--zoo", str(root), "--json", str(output)]) == 1

    results = json.loads(output.read_text())
    wrong, right = (each["outcomes"][runners.PTERON] for each in results["comparisons"])
    assert wrong["best"] is None
    assert "differs" in results["failures"][f"Pteron on {WRONG}"]
    assert 0 < right["best"]["p10_ms"] <= right["best"]["median_ms"] <= right["best"]["p90_ms"]
    assert "failed" in capsys.readouterr().out


def test_a_model_in_both_lists_is_heavy_only_when_asked_for_as_such(root, tmp_path):
    for name in ("vit_b_16-vulkan-b1", "vit_b_16-undelegated-b1", "resnet50-undelegated-b32"):
        shutil.copytree(root / f"{RIGHT}-vulkan-b1", tmp_path / name)
    output = tmp_path / "results.json"
    arguments = ["-m", "vit_b_16", "--variants", "b1", "--heavy", "resnet50", "vit_b_16"]
    arguments += ["--no-peers", "--seconds", "0", "--zoo", str(tmp_path), "--json", str(output)]
    assert main(arguments) == 0

    results = json.loads(output.read_text())
    light, heavy = (
        [(each["model"], each["batch"], *each["outcomes"]) for each in results[part]]
        for part in ("comparisons", "heavy")
    )
    both = runners.PTERON, runners.PTERON_HALF
    assert light == [("vit_b_16", 1, runners.PTERON)]
    assert heavy == [("resnet50", 32, *both), ("vit_b_16", 1, *both)]


def rows_of(text):
    """The cells of each row of a Markdown table, by the first of them."""
    lines = [line.strip("|").split("|") for line in text.splitlines() if line.startswith("|")]
    return {first.strip(): [cell.strip() for cell in cells] for first, *cells in lines}


def test_each_precision_is_held_against_cuda_at_the_same_one():
    work = dict.fromkeys(("dispatches", "weight_bytes", "activation_bytes", "peak_live_bytes"), 1)
    names = runners.PTERON, runners.PYTORCH_F32, runners.PTERON_HALF, runners.PYTORCH_F16

    def ratios(**medians):
        def outcome(ms):
            return Outcome(ms and Measurement({}, 0, ms, ms, ms, 5, 1, 1, work))

        results = [
            Comparison(model, 1, dict(zip(names, map(outcome, times), strict=True)))
            for model, times in medians.items()
        ]
        return rows_of(table.comparisons(results).partition("same precision:")[2].split("\n\n")[1])

    rows = ratios(a=(4, 8, 2, 1), b=(9, 2, 8, 1))
    assert rows["Model"] == ["Pteron over CUDA f32", "Pteron f16 over CUDA f16"]
    assert (rows["a"], rows["b"]) == (["0.50", "2.00"], ["4.50", "8.00"])
    assert rows["Geometric mean"] == ["1.50", "4.00"]
    assert ratios(a=(4, 8, 2, 1), b=(9, 2, None, 1))["Geometric mean"] == ["1.50", "failed"]


def test_a_process_that_hangs_or_dies_is_a_failure():
    with pytest.raises(isolation.Failure, match="more than"):
        isolation.in_new_process(time.sleep, 60, timeout=0.1)
    with pytest.raises(isolation.Failure, match="status 3"):
        isolation.in_new_process(sys.exit, 3)


@pytest.mark.parametrize("kernel", kernels.suite(64, 32), ids=lambda kernel: kernel.name)
def test_each_kernel_is_right_and_has_a_rate(kernel, tmp_path):
    result = kernels.measure(kernel, kernels.ensure(tmp_path, kernel), None)
    assert (result.tflops_per_second or result.gb_per_second) > 0
