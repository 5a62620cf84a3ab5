"""The first inputs of each fuzzer: what the Python tests exported, and files made here."""

import functools
import io
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

EXPORTS = Path(__file__).resolve().parents[2] / ".cache" / "test-exports"
SEPARATOR = b"\n--next file--\n"  # As in parts.c.
LARGEST = 64 * 1024


def joined(*paths: Path) -> bytes:
    return SEPARATOR.join(path.read_bytes() for path in paths)


def exported(pattern: str) -> list[Path]:
    return sorted(path for path in EXPORTS.glob(pattern) if path.stat().st_size <= LARGEST)


def programs(holding: bytes) -> Iterator[bytes]:
    for path in exported("*/*pte"):
        files = joined(path, *sorted(path.parent.glob("*.ptd")))
        if holding in files:
            yield files


def debugged() -> Iterator[bytes]:
    for reference in exported("*/*.pte.reference"):
        yield joined(reference.with_suffix(""), reference.with_suffix(".lineage"), reference)


def language_models() -> Iterator[bytes]:
    return (path.read_bytes() for path in EXPORTS.glob("tiny-llama-*/model.pte"))


def folders() -> Iterator[bytes]:
    """A small program with a converted folder's metadata, and each form of chat that is tested."""
    import torch

    import pteron
    from chat_templates import FORMS, write_folder

    sampling = {"top_k": 3, "min_p": 0.1, "stop_strings": ["a"], "logit_bias": {"7": -1e39}}
    metadata = {"pteron_folder": 1, "sampling": json.dumps(sampling)}
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "model.pte")
        pteron.export(torch.nn.ReLU(), (torch.ones(2),), model, metadata=metadata)
        for form in FORMS.values():
            folder = write_folder(Path(scratch), form)
            start = joined(model, folder / "tokenizer.json", folder / "tokenizer_config.json")
            yield SEPARATOR.join([start, b'{"eos_token_id": [1, 2]}', form.template.encode()])


def arrays() -> Iterator[bytes]:
    for dtype in ("<f4", ">f8", "<f2", "<i8", ">i2", "|u1", "|b1"):
        for version in ((1, 0), (2, 0), (3, 0)):
            block = np.arange(24).astype(dtype).reshape(2, 3, 4)
            for array in (block, block.T, block[0, 0, 0, ...], block[:0]):
                file = io.BytesIO()
                np.lib.format.write_array(file, array, version)
                yield file.getvalue()


def pictures() -> Iterator[bytes]:
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for kind in ("PNG", "JPEG"):
        for notes in ({}, {"exif": exif, "comment": "turned"}):
            file = io.BytesIO()
            Image.new("L", (3, 2)).save(file, kind, **notes)
            yield file.getvalue()


def certificates() -> Iterator[bytes]:
    line = "pteron-certificate 1 sha256={} proof={} output=1 method={}"
    yield line.format("0f" * 32, "strict", "forward").encode()
    yield f"\ufeff{line.format('a9' * 32, 'liveness', 'caf%C3%A9')}\r\n".encode()


def tokenizers() -> Iterator[bytes]:
    """The families of the tokenizer's tests, with few merges, so that changes land elsewhere."""
    import families as f
    from character_maps import character_map
    from texts import SENTENCES

    f.train = functools.partial(f.train, rounds=2, merges_per_round=8)
    f.nfkc_map = functools.partial(character_map, {"\t": " ", "<": "", "è": "e", "é": "e\u0301"})
    scored = [["<unk>", 0], ["a", -1.5], ["b", -2], ["ab", -3.5], ["<0x31>", 0]]
    tiny_models = {
        "BPE": {"vocab": {"a": 0, "b": 1, "ab": 2, "<unk>": 3}, "merges": ["a b"]},
        "Unigram": {"vocab": scored, "byte_fallback": True},
    }
    flagged = f.added("<x>", single_word=True, lstrip=True, rstrip=True, normalized=True)
    files = [family() for family in f.FAMILIES.values()]
    files.append(f.on_characters([flagged], normalizer=f.LLAMA2_NORMALIZER))
    files.append(f.on_scores(normalizer=f.part("Strip", strip_left=True, strip_right=True)))
    for file in files:
        yield from (f.as_bytes(file) + SEPARATOR + text.encode() for text in SENTENCES[:2])
        file["model"] |= tiny_models[file["model"]["type"]]
        yield f.as_bytes(file) + SEPARATOR + b"ab <x> <s>ba<|im_end|> 12"
    yield f.tiktoken_model() + SEPARATOR + f"{SENTENCES[1]}<|eot_id|>".encode()


SEEDS = {
    "pte": functools.partial(programs, b"ET12"),
    "operators": functools.partial(programs, b"ET12"),
    "vulkan": functools.partial(programs, b"VH00"),
    "xnnpack": functools.partial(programs, b"XH00"),
    "ptd": functools.partial(programs, b"FT01"),
    "signature": functools.partial(programs, b"pteron_signature."),
    "folder": folders,
    "generator": language_models,
    "npy": arrays,
    "picture": pictures,
    "lineage": debugged,
    "reference": debugged,
    "certificate": certificates,
    "tokenizer": tokenizers,
}
