"""The Python package's own work: conversions, `out=`, lifetimes and threads."""

import gc
import os
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.export import Dim

import pteron
from harness import Case, assert_matches, exported, integers
from tolerances import assert_outputs


class Scale(Case):
    dynamic_shapes = ({0: Dim("rows", min=1, max=8)}, None, None)

    def examples(self):
        for rows in (8, 3):
            # Eighths are exact in every float type.
            yield integers(rows, 4) / 8, torch.tensor(1.5), integers(4, low=0)

    def forward(self, x, factor, counts):
        return {"scaled": x * factor, "counts": counts + 1}


@pytest.fixture
def model():
    with pteron.load(exported(Scale())) as model:
        yield model


def unaligned(x):
    return np.frombuffer(b"\0" + x.numpy().tobytes(), np.float32, offset=1).reshape(x.shape)


FLOAT_FORMS = {
    "array": lambda x: x.numpy(),
    "column-major array": lambda x: np.asfortranarray(x.numpy()),
    "reversed array": lambda x: x.flip(0).numpy()[::-1],
    "big-endian array": lambda x: x.numpy().astype(">f4"),
    "unaligned read-only array": unaligned,
    "float16 array": lambda x: x.half().numpy(),
    "float64 array": lambda x: x.double().numpy(),
    "nested lists": lambda x: x.tolist(),
    "strided tensor": lambda x: x.repeat_interleave(2, 1)[:, ::2],
    "bfloat16 tensor": lambda x: x.bfloat16(),
    "tensor that requires grad": lambda x: x.clone().requires_grad_(),
}


@pytest.mark.parametrize("convert", FLOAT_FORMS.values(), ids=FLOAT_FORMS)
def test_floats_in_any_form(model, convert):
    x, factor, counts = Scale().inputs()[1]
    assert_outputs(model.run(convert(x), factor, counts), Scale().expected(x, factor, counts))


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "uint8", "uint16", "uint32", "uint64"])
def test_integers_of_any_width(model, dtype):
    x, factor, counts = Scale().inputs()[1]
    outputs = model.run(x, factor, counts.numpy().astype(dtype))
    assert_outputs(outputs, Scale().expected(x, factor, counts))


@pytest.mark.parametrize("number", [1.5, np.float32(1.5), np.array(1.5)], ids=repr)
def test_a_number_stands_for_a_tensor_of_rank_0(model, number):
    x, factor, counts = Scale().inputs()[1]
    assert_outputs(model.run(x, number, counts), Scale().expected(x, factor, counts))


@pytest.mark.parametrize(
    "value",
    [
        np.ones((3, 4), complex),
        object(),
        [[1.0], []],
        np.ones((1,) * 9),
        torch.ones(3, device="meta"),
    ],
    ids=["complex", "object", "ragged", "rank 9", "no data"],
)
def test_what_cannot_be_a_tensor_is_refused(model, value):
    with pytest.raises(pteron.ArgumentError, match="input 0"):
        model.run(value, 1.5, np.arange(4))
    assert_matches(model, Scale())


class Numbers(Case):
    dynamic_shapes = (None, Dim.DYNAMIC)

    def examples(self):
        for count in (3, 5, 2):
            yield torch.randn(8), count

    def forward(self, x, count):
        torch._check(count <= 8)
        return {"head": x[:count] * 2, "next": count + 1, "nothing": None}


def test_numbers_and_none_travel_as_themselves(check):
    check(Numbers())


class Bfloat16(Case):
    def examples(self):
        yield (torch.randn(3, 5).bfloat16(),)

    def forward(self, x):
        return {"doubled": x * 2}


def test_bfloat16_comes_back_as_float32():
    case = Bfloat16()
    model = pteron.load(exported(case))
    ((x,),) = case.inputs()
    (doubled,) = model.run(x)
    assert doubled.dtype == model.methods["forward"].outputs[0].dtype == np.float32
    assert np.array_equal(doubled, case(x)["doubled"].float())
    with pytest.raises(pteron.ArgumentError, match=r"None for out\[0\]"):
        model.run(x, out=[doubled])


def test_dynamic_values_report_their_bounds(model):
    method = model.methods["forward"]
    assert [(value.dtype, value.shape, value.dynamic) for value in method.inputs] == [
        (np.float32, (8, 4), True),
        (np.float32, (), False),
        (np.int64, (4,), False),
    ]
    assert [value.dynamic for value in method.outputs] == [True, False]


def test_outputs_belong_to_the_caller(model):
    first, second = Scale().inputs()
    outputs = model.run(*first)
    model.run(*second)
    model.close()
    assert_outputs(outputs, Scale().expected(*first))
    assert all(output.flags.writeable for output in outputs)


def test_out_receives_the_results(model):
    inputs = Scale().inputs()[0]
    out = [np.empty((8, 4), np.float32), np.empty(4, np.int64)]
    outputs = model.run(*inputs, out=out)
    assert all(output is array for output, array in zip(outputs, out, strict=True))
    assert_outputs(out, Scale().expected(*inputs))


def test_out_can_be_larger_than_the_result_or_none(model):
    inputs = Scale().inputs()[1]
    room = np.full((8, 4), -7, np.float32)
    outputs = model.run(*inputs, out=[room, None])
    assert_outputs(outputs, Scale().expected(*inputs))
    assert np.shares_memory(outputs[0], room)
    assert (room[3:] == -7).all()


BAD_OUT = {
    "no list": 3,
    "too few": [None],
    "too small": [np.empty((7, 4), np.float32), None],
    "wrong dtype": [np.empty((8, 4), np.int32), None],
    "strided": [np.empty((8, 8), np.float32)[:, ::2], None],
    "read-only": [np.frombuffer(bytes(128), np.float32), None],
}


@pytest.mark.parametrize("out", BAD_OUT.values(), ids=BAD_OUT)
def test_an_unfit_out_is_refused(model, out):
    with pytest.raises(pteron.ArgumentError, match="out"):
        model.run(*Scale().inputs()[0], out=out)
    assert_matches(model, Scale())


def test_bytes_need_not_outlive_the_load():
    contents = bytearray(exported(Scale()).read_bytes())
    session = pteron.load(contents).session()
    contents[:] = bytes(len(contents))
    gc.collect()
    assert_matches(session, Scale())


def test_only_paths_and_bytes_load():
    with pytest.raises(pteron.ArgumentError, match="path or bytes"):
        pteron.load(Scale())


def test_a_closed_model_says_so(model):
    model.close()
    for use in (model.run, model.reset, model.session, lambda: model.last_run):
        with pytest.raises(pteron.ArgumentError, match="closed"):
            use()


def test_threads_share_models_and_devices(model):
    path = exported(Scale())
    runs = [(inputs, Scale().expected(*inputs)) for inputs in Scale().inputs()]

    def work(number):
        inputs, expected = runs[number % 2]
        for runner in (model, model.session(), pteron.load(path)):
            for _ in range(5):
                assert_outputs(runner.run(*inputs), expected)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(12)))


def test_a_device_is_chosen_by_index_or_by_name():
    adapter = pteron.devices()[0]
    for choice in (0, adapter.name[:6].swapcase()):
        model = pteron.load(exported(Scale()), device=choice)
        assert (model.device.name, model.device.kind) == (adapter.name, adapter.kind)
        assert_matches(model, Scale())


def python(*arguments, **variables):
    environment = os.environ | {"PYTHONPATH": str(Path(pteron.__file__).parents[1])} | variables
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_running_imports_neither_torch_nor_executorch():
    script = """
import sys, numpy, pteron
model = pteron.load(sys.argv[1])
model.run(numpy.ones((2, 4)), 1.0, numpy.arange(4))
print(sorted({"torch", "executorch"} & set(sys.modules)))
"""
    result = python("-c", script, exported(Scale()))
    assert (result.returncode, result.stdout) == (0, "[]\n"), result.stderr


def test_a_missing_library_is_named(tmp_path):
    result = python("-c", "import pteron; pteron.devices()", PTERON_LIBRARY=tmp_path / "absent.so")
    assert "FileError" in result.stderr
    assert "absent.so" in result.stderr


def test_the_module_runs_the_command():
    result = python("-m", "pteron", "inspect", exported(Scale()))
    assert result.returncode == 0, result.stderr
    assert "forward" in result.stdout


def test_versions_agree():
    root = Path(__file__).parents[2]
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    assert project["version"] == pteron.__version__
    assert f'PTERON_VERSION "{pteron.__version__}"' in (root / "include/pteron.h").read_text()
