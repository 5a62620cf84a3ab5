"""The README's snippets run, and CONTRIBUTING.md quotes the source as it is."""

import re
import shlex
import textwrap

import numpy as np
import torch
from command import ROOT, succeed

from checkpoints import converted


def snippets(page, language=r"\w+"):
    blocks = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return [textwrap.dedent(block).strip() for block in blocks]


def test_the_readme_exports_runs_and_profiles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"module": torch.nn.Linear(3, 2), "x": torch.randn(4, 3)}
    expected = names["module"](names["x"]).detach()
    (python,) = snippets("README.md", "python")
    exec(python, names)
    np.testing.assert_allclose(names["y"], expected, atol=1e-5)

    np.save("x.npy", names["x"].numpy())
    lines = [line for block in snippets("README.md", "sh") for line in block.splitlines()]
    for line in lines:
        if line.startswith("pteron ") and "model.pte" in line:
            succeed(*shlex.split(line)[1:])
    np.testing.assert_allclose(np.load("results/output0.npy"), expected, atol=1e-5)
    assert "<html" in (tmp_path / "profile.html").read_text()


def test_the_readme_chats():
    (line,) = re.findall(
        r"^\$ pteron (generate .*)", (ROOT / "README.md").read_text(), re.MULTILINE
    )
    words = (converted("llama") if word == "smol" else word for word in shlex.split(line))
    assert succeed(*words, "--max-tokens", 4, stdin=b"Hello\n")


def test_the_readme_quotes_the_page_that_the_npm_tests_run():
    (snippet,) = snippets("README.md", "js")
    assert snippets("web/README.md", "js")[0].startswith(snippet)


def test_the_readme_names_targets_that_exist():
    targets = set(re.findall(r"[`\n]make ([\w-]+)", (ROOT / "README.md").read_text()))
    phony = re.search(r"\.PHONY:((?:.*\\\n)*.*)", (ROOT / "Makefile").read_text())[1].split()
    assert {"demo", "test"} <= targets <= set(phony)


def test_contributing_quotes_the_source():
    quotes = snippets("CONTRIBUTING.md")
    assert quotes
    for quote in quotes:
        heading, code = quote.split("\n", 1)
        source = (ROOT / heading.split()[1]).read_text()
        assert " ".join(code.split()) in " ".join(source.split()), heading
