"""Recording, and debug handles against ExecuTorch's own back-propagation."""

import copy
import hashlib
import shutil
import subprocess

import pytest
import torch
from executorch.backends.vulkan.serialization.vulkan_graph_builder import VkGraphBuilder
from executorch.devtools.inspector._inspector_utils import propagate_back_debug_handle
from executorch.exir import to_edge
from torch import nn

import pteron
from pteron._locate import command_path
from traced import Net, export_net, image, line_of, lower, traced_net


def handles(exported):
    return {
        f"{path}.{node.name}".lstrip("."): node.meta.get("debug_handle")
        for path, module in exported.graph_module.named_modules()
        for node in module.graph.nodes
        if node.op not in ("placeholder", "output")
    }


def upstream_handles(exported, edge, unchecked=False):
    """None if ExecuTorch refuses the graph."""
    duplicate = copy.deepcopy(exported)
    matched = propagate_back_debug_handle(duplicate, id(exported.graph), edge, unchecked)
    return handles(duplicate) if matched else None


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "strict"])
def family(request, tmp_path_factory):
    """One export in several steps, with a sibling and a stranger."""
    with pteron.lineage.record() as recording:
        graphs = {"first": torch.export.export(Net(), (image(),), strict=request.param)}
        graphs["again"] = torch.export.export(graphs["first"].module(), (image(),))
        graphs["decomposed"] = graphs["again"].run_decompositions()
        graphs["sibling"] = graphs["first"].run_decompositions()
        manager = to_edge(graphs["decomposed"])
        edge = copy.deepcopy(manager.exported_program())
        program = manager.to_executorch()
        graphs["unrelated"] = torch.export.export(Net(), (image(),))
        for name, exported in graphs.items():
            recording.add(name, exported)
    return recording.save(program, tmp_path_factory.mktemp("family") / "model.pte"), graphs, edge


@pytest.mark.parametrize("name", ["first", "again", "decomposed", "sibling"])
def test_handles_are_executorchs(family, name):
    path, graphs, edge = family
    expected = upstream_handles(graphs[name], edge)
    assert len(set(expected.values())) >= 9
    own = copy.deepcopy(graphs[name])
    pteron.lineage.trace(path, name).write_handles(own)
    assert handles(own) == expected


def test_removed_node_has_no_handle(family):
    path, graphs, edge = family
    cast = pteron.lineage.trace(path, "first").nodes["to"]
    assert (cast.handle, cast.operators) == (0, ())
    assert upstream_handles(graphs["first"], edge)["to"] == 0


def test_unrelated_export_is_refused_with_the_unmatched_nodes(family):
    path, graphs, edge = family
    assert upstream_handles(graphs["unrelated"], edge) is None
    with pytest.raises(pteron.ArgumentError, match=r"no ancestor.*aten_convolution.*aten_tanh"):
        pteron.lineage.trace(path, "unrelated")


def test_handles_are_not_written_onto_another_graph(family):
    path, graphs, _ = family
    before = handles(graphs["decomposed"])
    with pytest.raises(pteron.ArgumentError, match=r"not the graph 'first'.*conv2d"):
        pteron.lineage.trace(path, "first").write_handles(graphs["decomposed"])
    assert handles(graphs["decomposed"]) == before


def test_decomposed_ancestor_is_compared_piece_by_piece(family):
    path, graphs, _ = family
    nodes = {}
    for name in ("first", "decomposed", "sibling"):
        report = pteron.compare(path, (image(),), graph=name, reference=graphs[name])
        assert report.first_bad is None
        nodes[name] = {value.node for value in report.values}
    assert "silu" in nodes["first"]
    assert {"sigmoid", "mul"} <= nodes["decomposed"]
    assert "mul" in nodes["sibling"]


def test_reference_of_another_graph_is_refused(family):
    path, graphs, _ = family
    with pytest.raises(pteron.ArgumentError, match="other nodes than the graph 'first'"):
        pteron.compare(path, (image(),), graph="first", reference=graphs["decomposed"])


class Branches(nn.Module):
    def forward(self, x):
        def wave(x):
            return torch.sin(x)

        def steep(x):
            return torch.exp(x)

        return torch.cond(x.sum() > 0, wave, steep, (x,)) * 2


def test_branches_and_methods_are_traced_apart(tmp_path):
    x = torch.ones(3)
    with pteron.lineage.record() as recording:
        methods = {"forward": Branches(), "other": nn.Softplus()}
        graphs = {
            name: recording.add(
                "float", torch.export.export(module, (x,), strict=True), method=name
            )
            for name, module in methods.items()
        }
        manager = to_edge(graphs)
        edge = copy.deepcopy(manager.exported_program())
        path = recording.save(manager.to_executorch(), tmp_path / "model.pte")

    ancestry = pteron.lineage.trace(path)
    own = {name: node.handle for name, node in ancestry.nodes.items()}
    # ExecuTorch's check refuses any graph that has a branch, and it carries no handle into one.
    expected = upstream_handles(graphs["forward"], edge, unchecked=True)
    lowered = handles(edge)
    expected["true_graph_0.sin"] = lowered["submodule_0.aten_sin_default"]
    expected["false_graph_0.exp"] = lowered["submodule_1.aten_exp_default"]
    assert own == expected
    ran = [op for d in pteron.profile(path, (-x,)).dispatches for op in d.operators]
    assert [op.line for op in ran if op.op == "aten::exp.out"] == [line_of("exp", Branches)]
    for name, exported in graphs.items():
        report = pteron.compare(path, (x,), method=name, reference=exported)
        assert report.values and report.first_bad is None


def test_recording_leaves_the_file_as_it_is(delegate):
    assert traced_net(delegate).path.read_bytes() == lower(export_net(delegate), delegate).buffer


def test_queries_go_both_ways_through_the_exporters_fusions():
    ancestry = pteron.lineage.trace(traced_net("vulkan").path)
    [fused] = ancestry.nodes["batch_norm"].operators
    assert fused.op == "et_vk.conv_with_clamp.default"
    assert fused.nodes == ("conv2d", "batch_norm", "relu")
    assert fused.lines == tuple(map(line_of, ["self.conv", "self.batch_norm", "relu"]))
    assert (fused.file, fused.module) == (Net.forward.__code__.co_filename, "conv")
    pieces = [op.op for op in ancestry.nodes["silu"].operators]
    assert pieces == ["aten.sigmoid.default", "aten.mul.Tensor"]


def test_exporter_that_lacks_a_hook_is_named(monkeypatch):
    replace = torch.fx.Node.replace_all_uses_with
    monkeypatch.delattr(VkGraphBuilder, "build_graph")
    with (
        pytest.raises(pteron.ExportError, match=r"lacks .*build_graph"),
        pteron.lineage.record(),
    ):
        pass
    assert torch.fx.Node.replace_all_uses_with is replace


def test_misused_recording_says_what_to_do(tmp_path):
    exported = torch.export.export(nn.ReLU(), (torch.ones(2),))
    program = lower(exported)
    with pteron.lineage.record() as recording:
        with pytest.raises(pteron.ArgumentError, match="cannot nest"), pteron.lineage.record():
            pass
        with pytest.raises(pteron.ArgumentError, match="cannot record a ReLU"):
            recording.add("float", nn.ReLU())
        recording.add("float", exported)
        with pytest.raises(pteron.ArgumentError, match="'float' is taken"):
            recording.add("float", exported)
    with pytest.raises(pteron.ArgumentError, match="inside the `with` block"):
        recording.save(program, tmp_path / "model.pte")


def test_unknown_graph_lists_those_there_are():
    with pytest.raises(pteron.ArgumentError, match="no graph 'flaot'; choose one of: float, edge"):
        pteron.lineage.trace(traced_net().path, "flaot")


def test_stale_or_absent_lineage_is_refused(tmp_path):
    path = shutil.copy(traced_net("vulkan").path, tmp_path / "model.pte")
    with pytest.raises(pteron.FileError, match="no lineage beside it"):
        pteron.lineage.trace(path)
    shutil.copy(f"{traced_net().path}.lineage", f"{path}.lineage")
    with pytest.raises(pteron.FormatError, match="is stale"):
        pteron.lineage.trace(path)


@pytest.fixture
def lineage_bytes():
    return traced_net().path.with_suffix(".pte.lineage").read_bytes()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda whole: b"", "not a lineage file"),
        (lambda whole: whole.replace(b"lineage 1", b"lineage 2", 1), "another version"),
        (lambda whole: whole[:16], "incomplete download"),
        (lambda whole: whole[:40], "incomplete download"),
        (lambda whole: whole[:-1], "incomplete download"),
        (lambda whole: whole.replace(b"conv2d", b"conv3d"), "damaged"),
    ],
)
def test_damaged_lineage_is_refused(lineage_bytes, damage, message):
    with pytest.raises(pteron.Error, match=message):
        pteron.lineage.trace(traced_net().path, lineage=damage(lineage_bytes))


def test_wrong_fields_under_a_right_checksum_are_survived(lineage_bytes):
    first_line, rest = lineage_bytes.split(b"\n", 1)
    body = rest[64:]
    refused = 0
    for at in range(body.index(b"\x07\0\0\0forward"), len(body), 7):
        wrong = body[:at] + bytes([body[at] ^ (1 << at % 8)]) + body[at + 1 :]
        contents = first_line + b"\n" + hashlib.sha256(wrong).hexdigest().encode() + wrong
        try:
            pteron.lineage.trace(traced_net().path, lineage=contents)
        except pteron.Error:
            refused += 1
    assert refused > 100


def test_lineage_that_relates_all_nodes_to_all_is_refused():
    def pack(field):
        if isinstance(field, int):
            return field.to_bytes(4, "little")
        if isinstance(field, str):
            return pack(len(field)) + field.encode()
        return (pack(len(field)) if isinstance(field, list) else b"") + b"".join(map(pack, field))

    path = traced_net().path
    node = ("node", "", "", 0, 1, 0, 0, [], [], [0], [])
    method = ("forward", [("edge", "", [node] * 20_000)], [])
    body = hashlib.sha256(path.read_bytes()).hexdigest().encode() + pack((1, [], [], [method]))
    contents = b"pteron lineage 1\n" + hashlib.sha256(body).hexdigest().encode() + body
    with pytest.raises(pteron.Error, match="more than 192 MiB"):
        pteron.lineage.trace(path, lineage=contents)


def test_a_lineage_past_the_limit_is_not_read(tmp_path):
    with (tmp_path / "lineage").open("wb") as file:
        file.write(b"pteron lineage 1\n")
        file.truncate(1 << 36)
    with pytest.raises(pteron.UnsupportedError, match="more than 192 MiB"):
        pteron.lineage.trace(traced_net().path, lineage=tmp_path / "lineage")


def test_a_reference_of_too_many_tensors_is_refused():
    entry = (1).to_bytes(4, "little") + b"x" + bytes(12)
    contents = b"pteron reference 1\n" + bytes(8) + entry * 3_000_000 + bytes(16)
    with pytest.raises(pteron.UnsupportedError, match="more than 64 MiB"):
        pteron.compare(traced_net().path, reference=contents)


class Lacking(nn.Module):
    def forward(self, x):
        x = x * 2
        return torch.linalg.eigvals(x).real


class Complex(nn.Module):
    def forward(self, x):
        z = torch.complex(x, x)
        return z.log10().real


@pytest.mark.parametrize(("module", "call"), [(Lacking, "eigvals"), (Complex, "log10")])
def test_a_refused_operator_is_named_with_its_line(module, call, tmp_path):
    path = pteron.export(module(), (torch.eye(2),), tmp_path / "model.pte", lineage=True)
    place = f"test_lineage.py:{line_of(call, module)}: "
    with pytest.raises(pteron.UnsupportedError, match=f"aten::.*{place}"):
        pteron.load(path)
    assert place in subprocess.check_output([command_path(), "inspect", path], text=True)


class Lookup(nn.Module):
    def forward(self, table, rows):
        table = table * 2
        return table.index_select(0, rows + 1)


def test_error_of_a_run_names_the_source_line(tmp_path):
    table, rows = torch.ones(4, 2), torch.tensor([0, 1])
    path = pteron.export(Lookup(), (table, rows), tmp_path / "model.pte", lineage=True)
    place = rf"test_lineage.py:{line_of('index_select', Lookup)}: return table.index_select"
    with pteron.load(path) as model:
        with pytest.raises(pteron.ArgumentError, match=f"out of range.*{place}"):
            model.run(table, rows + 9)
        path.with_suffix(".pte.lineage").write_bytes(b"spoilt")
        assert model.run(table, rows)[0].shape == (2, 2)
        with pytest.raises(pteron.ArgumentError, match=r"that they index$"):
            model.run(table, rows + 9)
