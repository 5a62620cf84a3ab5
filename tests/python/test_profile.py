import itertools
import json

import pytest
import torch
from executorch.devtools import Inspector
from torch.utils.flop_counter import FlopCounterMode

import pteron
from traced import Net, image, line_of, traced_net


@pytest.fixture
def profile(delegate):
    return pteron.profile(traced_net(delegate).path, traced_net(delegate).args, runs=3)


def test_totals_each_add_up_to_the_dispatches(profile, delegate):
    with pteron.load(traced_net(delegate).path) as model:
        model.run(*traced_net(delegate).args)
        assert len(profile.dispatches) == model.last_run.dispatches
    for parts in (profile.dispatches, profile.by_operator, profile.by_module, profile.by_line):
        assert 0 < sum(part.seconds for part in parts) == pytest.approx(profile.seconds)
        assert sum(part.flops for part in parts) == profile.flops
    assert {"conv", "hidden", "layer_norm", "head"} <= {total.name for total in profile.by_module}
    assert line_of("self.hidden") in [total.source.line for total in profile.by_line]
    assert all(dispatch.lines for dispatch in profile.dispatches)


def test_product_has_pytorchs_flops_and_the_bytes_of_its_tensors(profile, delegate):
    layer, x = Net().hidden, torch.ones(len(traced_net(delegate).args[0]), 4, 36)
    with FlopCounterMode(display=False) as counter:
        y = layer(x)
    [total] = [total for total in profile.by_module if total.name == "hidden"]
    assert total.flops == counter.get_total_flops() + y.numel()  # PyTorch leaves out the bias.
    assert total.bytes == sum(each.nbytes for each in (x, y, layer.weight, layer.bias))
    assert total.flops_per_second == pytest.approx(total.flops / total.seconds)


def test_node_leads_to_the_dispatch_that_it_was_fused_into(profile):
    [dispatch] = profile.dispatches_of("tanh")
    assert dispatch.lines == (line_of("self.head"), line_of("tanh"))
    assert dispatch.operators[0].nodes == ("linear_1",)


def test_inspector_shows_a_row_for_each_operator(profile, delegate, tmp_path):
    inspector = Inspector(etdump_path=str(profile.save_etdump(tmp_path / "model.etdump")))
    [block] = inspector.event_blocks
    *rows, whole = block.events
    assert (block.name, whole.name) == ("Execute", "Method::execute")
    assert len(inspector.to_dataframe()) == len(block.events)

    with pteron.load(traced_net(delegate).path) as model:
        expected = {
            op.name: op.count
            for op in model.methods["forward"].operators
            if "prepack" not in op.name and "sym_size" not in op.name and "Scalar" not in op.name
        }
    names = [row.name.split()[-1] for row in rows]
    assert {name: names.count(name) for name in names} == expected
    assert any(row.is_delegated_op for row in rows) == bool(delegate)
    milliseconds = sum(row.perf_data.avg for row in rows)
    assert milliseconds == pytest.approx(1e3 * profile.seconds, rel=1e-3)
    assert whole.perf_data.avg == pytest.approx(milliseconds, rel=1e-3)


def test_trace_has_the_dispatches_one_after_another(profile, tmp_path):
    events = json.loads(profile.save_trace(tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events] == [d.operators[0].op for d in profile.dispatches]
    assert sum(event["dur"] for event in events) == pytest.approx(1e6 * profile.seconds)
    for before, after in itertools.pairwise(events):
        assert before["ts"] + before["dur"] <= after["ts"] + 1e-3


def test_profile_needs_no_lineage():
    profile = pteron.profile(traced_net().path.read_bytes(), (image(),))
    assert (profile.graph, profile.by_module, profile.by_line) == (None, (), ())
    assert "aten::convolution.out" in [total.name for total in profile.by_operator]


def test_device_without_timestamps_says_so(monkeypatch):
    monkeypatch.setenv("PTERON_LIMITS", "default")
    with pytest.raises(pteron.DeviceError, match="no timestamps"):
        pteron.profile(traced_net().path, (image(),))
