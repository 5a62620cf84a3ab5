"""The compare and profile commands."""

import json
import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
import torch
from command import FASHION, invoke, refuse, report, succeed

import pteron

HOSTILE = "</script><img src=x onerror=alert(1)><!--\x1b[31m"


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = torch.nn.ModuleDict({HOSTILE: torch.nn.Linear(4, 4)})

    def forward(self, x, rows):
        x = self.layers[HOSTILE](x)  # </script><b>bold</b>
        return torch.sqrt(x * x - 1e-9).index_select(0, rows + 1)


LINEAR_LINE = Model.forward.__code__.co_firstlineno + 1
ARGS = torch.ones(3, 4), torch.tensor([0, 1])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("debug")
    pteron.export(Model(), ARGS, folder / "model.pte", lineage=True)
    exported = torch.export.export(Model(), ARGS)
    pteron.lineage.save_reference(exported, ARGS, folder / "intact")
    with torch.no_grad():
        exported.state_dict[f"layers.{HOSTILE}.bias"][2] += 0.5
    pteron.lineage.save_reference(exported, ARGS, folder / "faulty")
    for name, array in {
        "x": ARGS[0],
        "nan": ARGS[0] * np.nan,
        "rows": ARGS[1],
        "far": ARGS[1] + 9,
    }.items():
        np.save(folder / f"{name}.npy", array.numpy())
    return folder


def test_sound_model_passes(folder):
    found = report("compare", folder / "model.pte", "--reference", folder / "intact")
    assert (found["graph"], found["first_bad"]) == ("export", None)
    assert "first bad   none" in succeed(
        "compare", folder / "model.pte", "--reference", folder / "intact"
    )


def test_fault_is_named_and_fails_the_command(folder):
    command = ("compare", folder / "model.pte", "--reference", folder / "faulty")
    done = invoke(*command, "--graph", "export")
    assert done.returncode == 1
    assert f"{__file__}:{LINEAR_LINE}: x = self.layers[HOSTILE](x)" in done.stdout
    assert "element     [0, 2] of [3, 4]" in done.stdout
    assert "this operator or its weights" in done.stdout
    assert "\x1b" not in done.stdout
    bad = json.loads(invoke(*command, "--json").stdout)["first_bad"]
    assert (bad["module"], bad["max_error"]) == (f"layers.{HOSTILE}", pytest.approx(0.5))
    assert report(*command, "--tolerance", 10)["first_bad"] is None


def test_outputs_are_compared_without_lineage(folder, tmp_path):
    alone = shutil.copy(folder / "model.pte", tmp_path)
    assert "export with lineage=True" in succeed("compare", alone, "--reference", folder / "intact")
    done = invoke("compare", alone, "--reference", folder / "faulty")
    assert done.returncode == 1
    assert re.search(r"BAD .* output 0 \(aten::index_select", done.stdout)


def test_first_nan_is_found_from_inputs_alone(folder):
    done = invoke(
        "compare", folder / "model.pte", "-i", folder / "nan.npy", "-i", folder / "rows.npy"
    )
    assert done.returncode == 1
    assert "first bad   aten::addmm.out" in done.stdout


def test_bad_input_is_refused(folder):
    compare = ("compare", folder / "model.pte", "--reference", folder / "intact")
    assert "choose one of: export, edge" in refuse(*compare, "--graph", "float")
    assert "not a lineage file" in refuse(*compare, "--lineage", folder / "intact")
    assert "--tolerance takes" in refuse(*compare, "--tolerance", "0", status=2)
    assert "cannot write" in refuse(*compare, "--html", folder)
    assert "stale" in refuse(
        "profile", FASHION / "model.pte", "--lineage", folder / "model.pte.lineage"
    )


def test_error_of_a_run_names_the_source_line(folder):
    line = refuse("run", folder / "model.pte", "-i", folder / "x.npy", "-i", folder / "far.npy")
    assert f"{__file__}:{LINEAR_LINE + 1}: return torch.sqrt" in line


def test_profile_writes_every_report(folder, tmp_path):
    trace, dump = tmp_path / "trace.json", tmp_path / "dump"
    text = succeed("profile", folder / "model.pte", "--trace", trace, "--etdump", dump)
    assert f"test_debug.py:{LINEAR_LINE}: x = self.layers" in text
    assert "\x1b" not in text
    assert re.search(r"aten::addmm.* \[3, 4\] \[4, 4\] .*-> \[3, 4\]", text)
    assert dump.read_bytes()[8:12] == b"ED00"
    dispatches = report("profile", folder / "model.pte", "--runs", 1)["dispatches"]
    assert len(json.loads(trace.read_text())["traceEvents"]) == len(dispatches) > 0


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.report = [], set(), None
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(dict(attributes))

    def handle_data(self, data):
        if data.startswith('{"files"'):
            self.report = json.loads(data)


@pytest.mark.parametrize("command", ["compare", "profile"])
def test_page_loads_nothing_and_keeps_names_and_source_as_text(folder, tmp_path, command):
    extra = ("--reference", folder / "intact") if command == "compare" else ()
    succeed(command, folder / "model.pte", *extra, "--html", tmp_path / "page.html")
    page = Page((tmp_path / "page.html").read_text())
    assert page.tags.count("script") == 2
    assert not {"img", "b"} & set(page.tags)
    assert not {"src", "href"} & page.attributes
    assert "# </script><b>bold</b>" in dict(page.report["files"])[__file__]
    assert json.dumps(f"layers.{HOSTILE}") in json.dumps(page.report)
