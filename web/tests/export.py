"""Usage: export.py FOLDER. Writes the programs of the web tests, with PyTorch's results.

Those in FOLDER/checked have the form that bench/zoo.py describes.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from export_folders import write_folders
from torch import nn

import chat_templates
import checksum_model
import odd_files
import programs
import pteron
import test_language_files as layouts
import tiny_llama
from harness import Case, cached_folder, exported, integers
from test_dynamic_shapes import Images
from test_state import Accumulator, Detector

# JavaScript's tokenizer wants these keys, which a saved tokenizer always has.
SAVED_KEYS = {"normalizer": None, "post_processor": None}


class Heads(Case):
    """Quick to compile. `hidden` feeds both other outputs."""

    dynamic_shapes = ({0: torch.export.Dim("batch", min=1, max=4)},)

    def examples(self):
        for batch in (4, 1, 3):
            yield (torch.randn(batch, 1, 28, 28),)

    def forward(self, x):
        hidden = x.flatten(1) * 2
        return {"hidden": hidden, "chances": hidden.softmax(-1), "gates": hidden.sigmoid()}


class Same(Heads):
    def forward(self, x):
        return {"x": x * 1}


class Picker(Case):
    """Takes what `Same` gives."""

    def examples(self):
        yield torch.tensor([3, 0]), torch.randn(4, 1, 28, 28)

    def forward(self, ids, hidden):
        return {"logits": hidden[ids].sum(-1)}


class Mask(Case):
    def examples(self):
        yield (torch.randn(1, 3, 256, 256),)

    def forward(self, frame):
        return {"mask": frame.mean(1).sigmoid()}


class Lookup(Case):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(5, 3)

    def examples(self):
        yield (torch.tensor([4, 0, 2]),)

    def forward(self, ids):
        return {"rows": self.table(ids), "ids": ids.clone()}


class Types(Case):
    dynamic_shapes = (None, None, None, None, torch.export.Dim.DYNAMIC)

    def examples(self):
        for count in (3, 5):
            x = torch.randn(8)
            yield x, x.to(torch.int8), x > 0, torch.tensor([2, 0, 7]), count

    def forward(self, x, small, mask, indices, count):
        torch._check(count <= 8)
        return {
            "head": x[:count] * 2,
            "next": count + 1,
            "half": x.half(),
            "int8": small * 100,
            "bool": ~mask,
            "picked": x[indices],
            "picked by the GPU": x[small.long()],
        }


class Scaled(Case):
    """Its trace holds the width, the string and the None."""

    dynamic_shapes = ({0: torch.export.Dim("rows", min=3, max=8)}, None, None)

    def examples(self):
        yield torch.ones(4, 6), "double", None

    def forward(self, x, mode, bias):
        mean = x.sum(1) / x.shape[1] * (2 if mode == "double" else 3) + (bias or 0)
        return {"mean": mean, "noise": torch.rand_like(x)}


class Tables(Case):
    """192 MiB of weights."""

    def __init__(self):
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(16384, 1024) for _ in range(3))

    def examples(self):
        yield (torch.tensor([0, 1, 9000, 16383]),)

    def forward(self, ids):
        return {"rows": torch.stack([table(ids) for table in self.tables])}


class Wide(Case):
    """Enough work for matrix units. Halves hold its numbers exactly."""

    def __init__(self):
        super().__init__()
        self.weights = nn.Parameter(integers(4096, 64).float())

    def examples(self):
        yield (integers(2040, 4096, low=-1, high=2).float(),)

    def forward(self, x):
        return {"y": x.relu() @ self.weights}


def write(folder: Path, program: Path, case: Case | None = None) -> Path:
    folder.mkdir(parents=True)
    for file in program.parent.iterdir():
        if file.is_file():
            (folder / file.name).symlink_to(file)
    for number, inputs in enumerate(case.inputs() if case else []):
        (folder / f"case{number}").mkdir()
        for kind, values in (("input", inputs), ("output", case.expected(*inputs).values())):
            for index, value in enumerate(values):
                array = np.array(value.numpy(force=True) if torch.is_tensor(value) else value)
                wide = array.astype(np.float32) if array.dtype == np.float16 else array
                np.save(folder / f"case{number}" / f"{kind}{index}.npy", wide.copy(order="C"))
    return folder


def with_lineage() -> Path:
    def record(folder):
        from executorch.exir import to_edge

        case = programs.Encoder()
        with pteron.lineage.record() as recording:
            traced = recording.add("float", torch.export.export(case, case.inputs()[0]))
            program = to_edge(traced).to_executorch()
        recording.save(program, folder / "model.pte")

    source = Path(programs.__file__).read_text()
    return cached_folder("web-lineage", record, origin=with_lineage, key=source) / "model.pte"


def unsigned(case: Case) -> Path:
    def export(folder):
        from executorch.exir import EdgeCompileConfig, to_edge

        traced = torch.export.export(case, case.inputs()[0], dynamic_shapes=case.dynamic_shapes)
        edge = to_edge(traced, compile_config=EdgeCompileConfig(_check_ir_validity=False))
        (folder / "model.pte").write_bytes(edge.to_executorch().buffer)

    return cached_folder("web-unsigned", export, origin=unsigned) / "model.pte"


def greedy_continuations() -> dict:
    """The long prompt takes several chunks."""
    prompt, text = tiny_llama.prompt(2 * tiny_llama.CHUNK + 3), list(b"Once upon a time")
    first = tiny_llama.greedy(prompt, 8)
    message = "Is <|im_end|> text?"
    start, end = 257, 258
    turn = [start, *f"user\n{message}".encode(), end, *b"\n", start, *b"assistant\n"]
    return {
        "chat": {"message": message, "answer": tiny_llama.greedy(turn, 12, tiny_llama.STOP_TOKENS)},
        "prompt": prompt,
        "first": first,
        "second": tiny_llama.greedy([*prompt, *first, *text], 8),
        "text": bytes(text).decode(),
        "afterText": tiny_llama.greedy(text, 24),
    }


def write_chats(folder: Path) -> None:
    """For each form, its files and what the model answers in transformers' rendering of it."""
    chats = {}
    for name, form in chat_templates.FORMS.items():
        with tempfile.TemporaryDirectory() as scratch:
            files = chat_templates.write_folder(Path(scratch), form)
            messages = [chat_templates.said("system", " Be brief. ")] * form.takes_system
            for question in ("Hello", "\n¿Qué tal? "):
                messages.append(chat_templates.said("user", question))
                ids = chat_templates.expected_ids(files, messages)
                messages.append(chat_templates.said("assistant", checksum_model.answer(ids, 6)))
            typed = "".join(form.specials)
            ids = chat_templates.expected_with_spelling(files, typed)
            chats[name] = {
                "tokenizer": json.loads((files / "tokenizer.json").read_text()) | SAVED_KEYS,
                "config": json.loads((files / "tokenizer_config.json").read_text()),
                "messages": messages,
                "spelling": {"message": f"x{typed}x", "answer": checksum_model.answer(ids, 6)},
            }
    whole = checksum_model.answer(b"Once", 12)
    stopped = {"whole": whole, "after": checksum_model.answer(f"Once{whole[:7]}x".encode(), 6)}
    (folder / "expected.json").write_text(json.dumps({"chats": chats, "stopped": stopped}))


def write_decoder(folder: Path, layout: str, decoder) -> None:
    """With what follows each of two prompts. The second takes several chunks."""
    prompts = [layouts.prompt(3), layouts.prompt(13, seed=1)]
    expected = [{"prompt": prompt, "tokens": decoder.greedy(prompt, 6)} for prompt in prompts]
    (write(folder, layouts.path(layout)) / "expected.json").write_text(json.dumps(expected))


def main(root: Path) -> None:
    shutil.rmtree(root, ignore_errors=True)
    checked = {
        "images": (Images(), "vulkan"),
        "heads": (Heads(), "vulkan"),
        "accumulator": (Accumulator(), "vulkan"),
        "detector": (Detector(), None),
        "types": (Types(), None),
    }
    for name, (case, delegate) in checked.items():
        write(root / "checked" / name, exported(case, delegate), case)
    write(root / "checked" / "external", programs.external_weights("vulkan")[0], programs.Encoder())

    write(root / "same", exported(Same()))
    write(root / "picker", exported(Picker()), Picker())
    write(root / "mask", exported(Mask()), Mask())
    write(root / "lookup", exported(Lookup()), Lookup())
    write(root / "signed", exported(Scaled()))
    write(root / "unsigned", unsigned(Scaled()))
    write(root / "wide", exported(Wide()), Wide())
    tables = Tables()
    write(root / "tables", exported(tables), tables)
    write(root / "methods", programs.several_methods("vulkan"), programs.Decoder())
    write(root / "lineage", with_lineage(), programs.Encoder())
    write(root / "bundled", odd_files.bundled(), programs.Encoder())
    shutil.copytree(odd_files.wrong_kinds(), root / "wrong")
    write(root / "unsupported", programs.unsupported())
    llama = write(root / "llama", tiny_llama.path())
    tokenizer = tiny_llama.tokenizer_json(tiny_llama.CHATML)
    (llama / "tokenizer.json").unlink()
    (llama / "tokenizer.json").write_text(json.dumps(tokenizer | SAVED_KEYS))
    (llama / "expected.json").write_text(json.dumps(greedy_continuations()))
    write_decoder(root / "staged", "stages", layouts.Staged())
    write_decoder(root / "split", "embedding and decoder", layouts.Decoder())
    write_chats(write(root / "checksum", checksum_model.path()))
    write_folders(root)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
