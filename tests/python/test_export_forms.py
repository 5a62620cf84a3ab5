"""Keywords, names, ExportedPrograms, several methods and metadata."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim

import programs
import pteron
from tolerances import assert_outputs


class Masked(nn.Module):
    def forward(self, ids, mask=None, kinds=None, extra=None):
        hidden = (ids + kinds) * mask
        return {"hidden": hidden, "parts": [hidden.sum(1), extra["scale"] * 2]}


def batch(length):
    torch.manual_seed(length)
    ids, kinds, mask = torch.randint(0, 9, (3, 2, length))
    return {"kinds": kinds, "ids": ids, "extra": {"scale": torch.rand(3)}, "mask": mask}


def flat(inputs):
    return {name: x for name, x in inputs.items() if name != "extra"} | {
        "extra.scale": inputs["extra"]["scale"]
    }


def expected(inputs):
    result = Masked()(**inputs)
    return dict(zip(("hidden", "sums", "scale"), (result["hidden"], *result["parts"]), strict=True))


LENGTH = {1: Dim("length", min=3, max=12)}
SHAPES = {"ids": LENGTH, "mask": LENGTH, "kinds": LENGTH, "extra": {"scale": None}}


@pytest.fixture(scope="module", params=["module", "program"])
def masked(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("masked") / "model.pte"
    if request.param == "module":
        pteron.export(Masked(), (), path, SHAPES, kwargs=batch(6))
    else:
        program = torch.export.export(Masked(), (), batch(6), dynamic_shapes=SHAPES)
        before = str(program)
        pteron.export(program, (), path)
        assert str(program) == before
    with pteron.load(path) as model:
        yield model


def test_inputs_and_outputs_have_names(masked):
    method = masked.methods["forward"]
    assert [x.name for x in method.inputs] == ["kinds", "ids", "extra.scale", "mask"]
    assert [y.name for y in method.outputs] == ["hidden", "parts.0", "parts.1"]


def test_names_take_any_order_and_follow_positions(masked):
    for length in (12, 3):
        inputs = batch(length)
        named = dict(sorted(flat(inputs).items()))
        assert_outputs(masked.run(**named), expected(inputs))
        assert_outputs(masked.run(named.pop("kinds"), **named), expected(inputs))


def test_dynamic_shapes_stay_with_their_keywords(masked):
    with pytest.raises(pteron.ArgumentError, match=r"shape\[1\] >= 3"):
        masked.run(**flat(batch(2)))
    with pytest.raises(pteron.ArgumentError, match="size"):
        masked.run(**flat(batch(5)) | {"mask": batch(4)["mask"]})


def test_a_wrong_name_is_refused(masked):
    named = flat(batch(4))
    with pytest.raises(pteron.ArgumentError, match=r"'labels' is no input.*kinds, ids"):
        masked.run(**named, labels=named["ids"])
    with pytest.raises(pteron.ArgumentError, match="'kinds' is given twice"):
        masked.run(named["kinds"], **named)
    with pytest.raises(pteron.ArgumentError, match=r"pass extra.scale, mask too"):
        masked.run(ids=named["ids"], kinds=named["kinds"])


def test_a_file_from_elsewhere_has_no_names():
    with pteron.load(programs.several_methods(None)) as model:
        assert model.methods["encode"].inputs[0].name is None
        with pytest.raises(pteron.ArgumentError, match="no names"):
            model.run(x=np.ones((3, 6), np.float32), method="encode")


class Memory(nn.Module):
    """`store` writes what `recall` only reads, and both use one layer."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layer = nn.Linear(64, 64)
        self.dropout = nn.Dropout()
        self.kept = nn.Buffer(torch.randn(3, 64))

    def store(self, x):
        self.kept.add_(self.layer(self.dropout(x)))
        return self.kept.sum()

    def recall(self, scale):
        return self.layer(self.kept) * scale


def test_methods_share_weights_and_state(delegate, tmp_path):
    module, x, scale = Memory(), torch.randn(3, 64), torch.rand(64)
    examples = {"store": (x,), "recall": (), "layer": (x,)}
    path = pteron.export(
        module,
        examples,
        tmp_path / "model.pte",
        {"layer": ({0: Dim("rows", max=3)},)},
        kwargs={"recall": {"scale": scale}},
        metadata={"get_width": 64, "get_name": "memory"},
        delegate=delegate,
    )
    assert module.training and torch.equal(module.kept, Memory().kept)
    assert path.stat().st_size < 2 * module.layer.weight.nbytes

    module.eval()
    with pteron.load(path) as model, torch.no_grad():
        for _ in range(2):
            assert_outputs(model.run(scale=scale, method="recall"), {"y": module.recall(scale)})
            assert_outputs(model.run(x, method="store"), {"sum": module.store(x)})
        assert_outputs(model.run(x[:2], method="layer"), {"y": module.layer(x[:2])})
        assert model.run(method="get_width") + model.run(method="get_name") == [64, "memory"]
        assert model.last_run.state_bytes == module.kept.nbytes


class Store(Memory):
    forward = Memory.store


def test_buffers_that_only_share_a_name_are_refused(tmp_path):
    x = (torch.randn(3, 64),)
    with pytest.raises(pteron.ArgumentError, match=r"'kept'.*methods of one module"):
        pteron.export({"a": Store(), "b": Store()}, {"a": x, "b": x}, tmp_path / "model.pte")


def test_inputs_by_name_in_place_of_args_are_refused(tmp_path):
    with pytest.raises(pteron.ArgumentError, match=r"no method 'ids'.*kwargs"):
        pteron.export(Masked(), {"ids": torch.ones(2)}, tmp_path / "model.pte")


def test_a_transformers_model_as_it_loads(tmp_path):
    import transformers

    torch.manual_seed(0)
    sizes = {"vocab_size": 32, "d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1}
    module = transformers.T5ForConditionalGeneration(transformers.T5Config(**sizes, num_heads=2))
    inputs = {"input_ids": torch.tensor([[4, 5, 6]]), "decoder_input_ids": torch.tensor([[0, 7]])}
    with pteron.load(pteron.export(module, (), tmp_path / "model.pte", kwargs=inputs)) as model:
        names = [y.name for y in model.methods["forward"].outputs]
        assert names == ["logits", "encoder_last_hidden_state"]
        result = module.eval()(**inputs)
        assert result.past_key_values is not None
        assert_outputs(model.run(**inputs), {name: result[name] for name in names})


def test_a_module_that_pt2e_has_quantized(tmp_path):
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xq
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    torch.manual_seed(0)
    args = (torch.randn(2, 8),)
    quantizer = xq.XNNPACKQuantizer().set_global(xq.get_symmetric_quantization_config())
    observed = prepare_pt2e(torch.export.export(nn.Linear(8, 4), args).module(), quantizer)
    observed(*args)
    module = convert_pt2e(observed)
    with pteron.load(pteron.export(module, args, tmp_path / "model.pte")) as model:
        assert_outputs(model.run(*args), {"y": module(*args)})
