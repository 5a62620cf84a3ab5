import pytest
import torch
from command import NO_ADAPTER, invoke, refuse, report, succeed


def tensor(shape, dynamic):
    return {"kind": "tensor", "dtype": "float32", "shape": shape, "dynamic": dynamic}


def test_shapes_and_operators_without_a_gpu(arithmetic):
    program = report("inspect", arithmetic, env=NO_ADAPTER)
    assert (program["path"], program["runnable"], program["problem"]) == (
        str(arithmetic),
        True,
        None,
    )
    [method] = program["methods"]
    assert method["name"] == "forward"
    assert [value.pop("name") for value in method["inputs"]] == ["inputs.0", "inputs.1"]
    assert method["inputs"] == [tensor([8, 3], dynamic=True), tensor([3], dynamic=False)]
    assert method["outputs"] == [tensor([8, 3], dynamic=True)] * 2
    assert method["delegate_calls"] == 0
    for operator, name in zip(method["operators"], ["mul", "add"], strict=True):
        assert name in operator["name"]
        assert (operator["count"], operator["delegated"], operator["supported"]) == (1, False, True)


def test_text(arithmetic):
    text = succeed("inspect", arithmetic)
    assert text.splitlines()[:3] == [
        "forward",
        "  input0: float32 up to [8, 3], named inputs.0",
        "  input1: float32 [3], named inputs.1",
    ]
    assert text.endswith("Pteron can run this program.\n")


def test_delegated_operators_are_counted(export):
    model = export(lambda x, y: x * y * y, torch.ones(4), torch.ones(4), delegate="vulkan")
    [method] = report("inspect", model)["methods"]
    assert method["delegate_calls"] == 1
    [multiply] = [operator for operator in method["operators"] if "mul" in operator["name"]]
    assert (multiply["count"], multiply["delegated"]) == (2, True)


def test_one_method_or_all(two_methods):
    def names(*flags):
        return [method["name"] for method in report("inspect", two_methods, *flags)["methods"]]

    assert names() == ["forward", "square"]
    assert names("-m", "square") == ["square"]
    assert "square" in refuse("inspect", two_methods, "-m", "cube")


def test_external_weights(external):
    layer, model, weights = external
    assert ".ptd" in report("inspect", model)["problem"]
    program = report("inspect", model, "-d", weights)
    assert program["runnable"]
    assert program["methods"][0]["weight_bytes"] == layer.weight.nbytes + layer.bias.nbytes


def test_a_fault_of_the_exporter_is_a_problem_or_if_trusted_a_warning(arithmetic, sliced_constant):
    assert report("inspect", arithmetic)["warning"] is None
    assert "--trust-export" in report("inspect", sliced_constant)["problem"]
    trusted = report("inspect", sliced_constant, "--trust-export")
    assert trusted["runnable"]
    shown = invoke("inspect", sliced_constant, "--trust-export").stderr
    assert f"pteron: warning: {trusted['warning']}\n" in shown


def test_every_unsupported_operator_is_listed(arithmetic, renamed):
    model = renamed(arithmetic, {b"aten::mul": b"aten::foo", b"aten::add": b"aten::bar"})
    program = report("inspect", model)
    assert not program["runnable"]
    assert [operator["supported"] for operator in program["methods"][0]["operators"]] == [False] * 2
    assert succeed("inspect", model).count("(unsupported)") == 2
    for message in (program["problem"], refuse("run", model), refuse("bench", model)):
        assert "foo" in message
        assert "bar" in message


def test_names_from_the_file_are_escaped(two_methods, renamed):
    model = renamed(two_methods, {b"square": b'\x1b"\\\xff\xc2\x9b', b"aten::mul": b"aten::\x1b[m"})
    assert report("inspect", model)["methods"][1]["name"] == '\x1b"\\\ufffd\x9b'
    assert '\\x1b"\\\\xff\\u009b\n' in succeed("inspect", model)
    for text in (
        succeed("inspect", model),
        succeed("inspect", model, "--json"),
        refuse("run", model),
    ):
        assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize("command", ["inspect", "run", "bench"])
def test_missing_and_damaged_files(command, arithmetic, tmp_path):
    model = tmp_path / "damaged.pte"
    assert "damaged.pte" in refuse(command, model)
    whole = arithmetic.read_bytes()
    for content in b"", b"This is not a program." * 9, whole[: len(whole) // 2]:
        model.write_bytes(content)
        assert "damaged.pte" in refuse(command, model)
