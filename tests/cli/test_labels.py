import numpy as np
import pytest
import torch
from command import refuse, report, succeed


@pytest.fixture
def labels(tmp_path):
    def labels(content=b"ant\nbee\ncat\ndog\n"):
        (tmp_path / "labels.txt").write_bytes(content)
        return f"--labels={tmp_path / 'labels.txt'}"

    return labels


def test_each_row_is_ranked_as_pytorch_ranks_it(echo, npy, labels):
    logits = torch.tensor([[0.5, -1, 2, 1], [1000, 1001, -1000, 999]])
    run = ("run", echo(2, 4), "-i", npy(logits.numpy()), labels(), "--top", 3)
    [output] = report(*run)["outputs"]
    expected = logits.softmax(1).topk(3)
    for row, classes in enumerate(output["top"]):
        indices = expected.indices[row].tolist()
        assert [entry["index"] for entry in classes] == indices
        assert [entry["score"] for entry in classes] == logits[row, indices].tolist()
        probabilities = [entry["probability"] for entry in classes]
        assert probabilities == pytest.approx(expected.values[row].tolist(), rel=1e-5)
    assert [classes[0]["label"] for classes in output["top"]] == ["cat", "bee"]
    assert "  row 1\n   66.52%  bee\n" in succeed(*run)


def test_probabilities_are_left_alone_and_ties_keep_their_order(echo, npy, labels):
    assert succeed("run", echo(4), "-i", npy([0.125, 0.5, 0.25, 0.125]), labels()) == (
        "output0: float32 [4]\n   50.00%  bee\n   25.00%  cat\n   12.50%  ant\n   12.50%  dog\n"
    )


def test_nan_ranks_last(echo, npy, labels):
    [output] = report("run", echo(4), "-i", npy([np.nan, 1, 3, 2]), labels())["outputs"]
    assert [entry["label"] for entry in output["top"][0]] == ["cat", "dog", "bee", "ant"]


def test_trailing_axes_of_one_are_ignored(echo, npy, labels):
    scores = np.reshape([0, 0, 9, 0], (1, 4, 1, 1))
    [output] = report("run", echo(1, 4, 1, 1), "-i", npy(scores), labels())["outputs"]
    assert output["top"][0][0]["label"] == "cat"


@pytest.mark.parametrize(
    "content", [b"a\r\n\r\nc d\r\ne\r\n\r\n", b"a\n\nc d\ne", b"a\n\nc d\ne\n \t\n"]
)
def test_line_ends(content, echo, npy, labels):
    [output] = report("run", echo(4), "-i", npy([4, 3, 2, 1]), labels(content))["outputs"]
    assert [entry["label"] for entry in output["top"][0]] == ["a", "", "c d", "e"]


def test_labels_are_escaped(echo, npy, labels):
    names = ["\x1b[2J", 'a "b" \\', "猫 🐈", "\t\x7f"]
    run = ("run", echo(4), "-i", npy([4, 3, 2, 1]), labels("\n".join(names).encode()))
    assert [entry["label"] for entry in report(*run)["outputs"][0]["top"][0]] == names
    shown = [line.split("%  ")[1] for line in succeed(*run).splitlines()[1:]]
    assert shown == [r"\x1b[2J", 'a "b" \\', "猫 🐈", r"\x09\x7f"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a\nb\nc\n", "has 3 labels, but no output has that many classes (output0 is [4])"),
        (b"\n", "is empty"),
        ("a\nb\nc\nd".encode("utf-16"), "is not text"),
    ],
)
def test_wrong_labels(content, cause, echo, npy, labels):
    assert cause in refuse("run", echo(4), "-i", npy([1, 2, 3, 4]), labels(content))
