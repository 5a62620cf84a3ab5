"""Files as people really have them give a clean file's result, or are named for what they are."""

import json
import os
import shutil
import struct
import zlib

import numpy as np
import pytest
from command import FASHION, invoke, refuse, report, succeed
from language import generate
from PIL import Image, ImageOps

from odd_files import AWKWARD_NAME, WRONG_KINDS, assert_named, bundled, wrong_kinds

MODEL, BOOT, LABELS = (FASHION / name for name in ("model.pte", "ankle_boot.png", "labels.txt"))
ORIENTATION_TAG = 0x112
PIXELS = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)


def values(model, path, *flags):
    [output] = report("run", model, "-i", path, *flags)["outputs"]
    return np.reshape(output["values"], output["shape"])


@pytest.mark.parametrize(
    ("dtype", "order", "version"),
    [("<f4", "F", 1), (">f4", "C", 2), ("<f8", "C", 3), (">f8", "F", 3), (">f2", "F", 1)],
)
def test_arrays(dtype, order, version, echo, tmp_path):
    clean = PIXELS.transpose(2, 0, 1)[None] / 8
    with (tmp_path / "x.npy").open("wb") as file:
        np.lib.format.write_array(file, clean.astype(dtype, order), (version, 0))
    np.testing.assert_array_equal(values(echo(1, 3, 32, 32), tmp_path / "x.npy"), clean)


def save_with_16_bits(pixels, path):
    """PIL writes only grey at this depth."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    height, width, channels = pixels.shape
    colour = {1: 0, 2: 4, 3: 2, 4: 6}[channels]
    header = struct.pack(">IIBBxxx", width, height, 16, colour)
    rows = b"".join(b"\0" + (row * np.uint16(257)).astype(">u2").tobytes() for row in pixels)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND")
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_pictures_of_any_channels_and_depth(mode, echo, tmp_path):
    grey = Image.fromarray(PIXELS[..., 0])
    grey.convert(mode).save(tmp_path / "8.png")
    save_with_16_bits(np.atleast_3d(grey.convert(mode)), tmp_path / "16.png")
    for name, channels in (("8.png", 1), ("16.png", 1), ("16.png", 3)):
        levels = values(echo(1, channels, 32, 32), tmp_path / name) * 255
        np.testing.assert_allclose(levels, np.broadcast_to(grey, levels.shape), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "orientation"), [*(("a.png", tag) for tag in range(10)), ("a.jpg", 6), ("a.jpg", 3)]
)
def test_pictures_are_turned_upright(name, orientation, echo, tmp_path):
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = orientation
    Image.fromarray(PIXELS[:20]).save(tmp_path / name, exif=exif, quality=95, subsampling=0)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / name))).transpose(2, 0, 1)
    got = values(echo(2, 3, 48, 64, dynamic=(0, 2, 3)), tmp_path / name, "--resize", 20)
    decoders_differ_by = 3.5 if name == "a.jpg" else 1e-4
    np.testing.assert_allclose(got[0] * 255, upright, rtol=0, atol=decoders_differ_by)


@pytest.mark.parametrize("code", [0xFE, 0xE1, 0xDB], ids=["comment", "XMP", "quantization"])
def test_a_jpeg_is_turned_upright_whatever_comes_before_its_tag(code, tmp_path):
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = 6
    Image.open(BOOT).rotate(90).save(tmp_path / "a.jpg", exif=exif)
    first = (tmp_path / "a.jpg").read_bytes()
    table = b"\3" + b"\1" * 64  # As a quantization table, it is one that nothing uses.
    segment = struct.pack(">BBH", 0xFF, code, 2 + len(table)) + table
    (tmp_path / "b.jpg").write_bytes(first[:2] + segment + first[2:])
    clean, later = (values(MODEL, tmp_path / name) for name in ("a.jpg", "b.jpg"))
    np.testing.assert_array_equal(later, clean)


def test_a_jpeg_with_more_after_its_end(echo, tmp_path):
    """Phones append a film to a photograph."""
    Image.fromarray(PIXELS).save(tmp_path / "a.jpg", progressive=True)
    (tmp_path / "b.jpg").write_bytes((tmp_path / "a.jpg").read_bytes() + b"ftypmp42\xff\xda\xff")
    clean, longer = (values(echo(1, 3, 32, 32), tmp_path / name) for name in ("a.jpg", "b.jpg"))
    np.testing.assert_array_equal(longer, clean)


def test_a_folder_as_it_comes_from_windows(tmp_path):
    folder = tmp_path / AWKWARD_NAME
    folder.mkdir()
    model, picture, labels = (folder / f"{AWKWARD_NAME}{end}" for end in (".pte", ".png", ".txt"))
    shutil.copy(MODEL, model)
    shutil.copy(BOOT, picture)
    labels.write_text(LABELS.read_text(), encoding="utf-8-sig", newline="\r\n")
    clean = report("run", MODEL, "-i", BOOT, "--labels", LABELS, "--top", 10, "-o", tmp_path)
    assert (
        report("run", model, "-i", picture, "--labels", labels, "--top", 10, "-o", folder) == clean
    )
    assert (folder / "output0.npy").read_bytes() == (tmp_path / "output0.npy").read_bytes()


def test_a_tokenizer_as_windows_saves_it(tmp_path):
    *command, clean = generate(tmp_path)
    saved = tmp_path / f"{AWKWARD_NAME}.json"
    text = json.dumps(json.loads(clean.read_bytes()), indent=1, ensure_ascii=False)
    saved.write_text(text, encoding="utf-8-sig", newline="\r\n")
    flags = ("--prompt", "Once upon a naïve time", "--max-tokens", 8)
    assert succeed(*command, saved, *flags) == succeed(*command, clean, *flags) != "\n"


def test_a_bundle(npy):
    x, plain = npy(PIXELS[:3, :6, 0]), bundled().with_suffix(".pte")
    np.testing.assert_array_equal(values(bundled(), x), values(plain, x))
    assert report("inspect", bundled())["methods"] == report("inspect", plain)["methods"]


@pytest.mark.parametrize("kind", WRONG_KINDS)
def test_a_file_of_the_wrong_kind_is_named(kind):
    path = wrong_kinds() / kind
    places = {
        "pteron.export": ("inspect", path),
        "exported with the model": ("run", MODEL, "-d", path, "-i", BOOT),
        "save it as one of those": ("run", MODEL, "-i", path),
        "one label on each line": ("run", MODEL, "-i", BOOT, "--labels", path),
        "tokenizer.json": ("generate", MODEL, "--tokenizer", path, "--prompt", "a"),
    }
    for fix, command in places.items():
        assert_named(refuse(*command), kind, fix)


@pytest.mark.parametrize(
    ("flags", "status", "said"),
    [
        (["-i"], 1, "is a GGUF model"),
        (["-i", BOOT, "--labels"], 1, "is a GGUF model"),
        (["-i", BOOT, "--discard"], 0, "no output was skipped"),
    ],
)
def test_a_wrong_file_is_judged_by_its_start(flags, status, said, tmp_path):
    endless = tmp_path / "endless"
    os.mkfifo(endless)
    with endless.open("r+b", buffering=0) as pipe:
        pipe.write(b"GGUF" * 1024)
        done = invoke("run", MODEL, *flags, endless)
    assert done.returncode == status
    assert said in done.stderr


@pytest.mark.parametrize("name", ["x.npy", "x.png", "x.jpg"])
def test_an_incomplete_input(name, tmp_path):
    path = tmp_path / name
    if name == "x.npy":
        np.save(path, PIXELS)
    else:  # A comment holds the marker that ends a JPEG, as a thumbnail does.
        Image.fromarray(PIXELS).save(path, comment=b"\xff\xda\xff\xd9")
    whole = path.read_bytes()
    for size in (1, 2, 4, 9, 40, len(whole) * 3 // 4, len(whole) - 1):
        path.write_bytes(whole[:size])
        assert "incomplete download" in refuse("run", MODEL, "-i", path)
