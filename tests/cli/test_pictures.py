import numpy as np
import pytest
import torch
from command import refuse, report, succeed
from PIL import Image
from torchvision.transforms import InterpolationMode
from torchvision.transforms import functional as transforms

LEVEL = 1 / 255


def noise(height, width, channels=3):
    """Every pixel differs from its neighbors: the worst case for a resizer that aliases."""
    pixels = np.random.default_rng(0).integers(32, 224, (height, width, channels), np.uint8)
    return Image.fromarray(pixels)


def as_batch(picture):
    return transforms.to_tensor(picture)[None].numpy()


@pytest.fixture
def saved(tmp_path):
    def saved(picture, name="picture.png", **how):
        picture.save(tmp_path / name, **how)
        return tmp_path / name

    return saved


@pytest.fixture
def given_to(tmp_path):
    """The tensor that a picture becomes."""

    def given_to(model, path, *flags):
        succeed("run", model, "-i", path, "-o", tmp_path, *flags)
        return np.load(tmp_path / "output0.npy")

    return given_to


def assert_resized_alike(got, expected):
    """PIL narrows its filter at the border, where stb mirrors the picture."""
    assert got.shape == expected.shape
    difference = np.abs(got - expected)
    assert difference[..., 3:-3, 3:-3].max() < 1.5 * LEVEL
    assert difference.mean() < 0.5 * LEVEL


def test_normalization(echo, saved, given_to):
    picture = noise(32, 32)
    mean, deviation = [0.485, -0.456, 0.406], [0.229, 0.224, 2]
    flags = ("--mean", "0.485,-0.456,0.406", "--std", "0.229,0.224,2")
    expected = transforms.normalize(transforms.to_tensor(picture), mean, deviation)[None]
    got = given_to(echo(1, 3, 32, 32), saved(picture), *flags)
    np.testing.assert_allclose(got, expected.numpy(), atol=1e-6, strict=True)

    got = given_to(echo(1, 3, 32, 32), saved(picture), "--mean=0.5", "--std=0.25")
    np.testing.assert_allclose(got, (as_batch(picture) - 0.5) * 4, atol=1e-6)


@pytest.mark.parametrize("kernel", ["bilinear", "bicubic"])
@pytest.mark.parametrize("size", [(900, 1200), (97, 64), (21, 25)])
def test_resize_and_crop_follow_torchvision(kernel, size, echo, saved, given_to):
    picture = noise(*size)
    resized = transforms.resize(picture, 37, InterpolationMode(kernel))
    got = given_to(echo(1, 3, 32, 32), saved(picture), "--resize", 37, "--filter", kernel)
    assert_resized_alike(got, as_batch(transforms.center_crop(resized, 32)))


@pytest.mark.parametrize(
    ("flags", "resized", "cropped"),
    [
        ([], (48, 72), (48, 64)),
        (["--resize", 20], (20, 30), (20, 30)),
        (["--resize", "40x24"], (40, 24), (40, 24)),
        (["--resize", 100], (100, 150), (48, 64)),
        (["--crop", 30], (30, 45), (30, 30)),
        (["--resize", 40, "--crop", "21x33"], (40, 60), (21, 33)),
    ],
)
def test_sizes_within_a_bound(flags, resized, cropped, echo, saved, given_to):
    picture = noise(100, 150)
    got = given_to(echo(2, 3, 48, 64, dynamic=(0, 2, 3)), saved(picture), *flags)
    expected = transforms.center_crop(transforms.resize(picture, resized), cropped)
    assert_resized_alike(got, as_batch(expected))


def test_jpeg_is_known_by_its_content(echo, saved, given_to):
    path = saved(noise(32, 32), "photograph", format="JPEG", quality=95, subsampling=0)
    expected = as_batch(Image.open(path))
    np.testing.assert_allclose(given_to(echo(1, 3, 32, 32), path), expected, atol=3.5 * LEVEL)


@pytest.mark.parametrize("stored", ["L", "P", "RGB", "RGBA"])
@pytest.mark.parametrize(("wanted", "channels"), [("L", 1), ("RGB", 3), ("RGBA", 4)])
def test_channels_are_converted(stored, wanted, channels, echo, saved, given_to):
    picture = noise(32, 32, 4 if stored == "RGBA" else 3).convert(stored)
    got = given_to(echo(1, channels, 32, 32), saved(picture))
    np.testing.assert_allclose(got, as_batch(picture.convert(wanted)), atol=1.5 * LEVEL)


def test_bytes_with_channels_last(echo, saved, given_to):
    picture = noise(8, 12)
    model = echo(8, 12, 3, dtype=torch.uint8)
    np.testing.assert_array_equal(given_to(model, saved(picture)), np.asarray(picture), strict=True)
    assert "leave out --mean" in refuse("run", model, "-i", saved(picture), "--mean", 0.5)


@pytest.mark.parametrize(
    ("size", "flags", "cause"),
    [
        ((32, 32), ["--mean", "1,2"], "--mean has 2 values, but the model takes 3 channels"),
        ((32, 32), ["--resize", 20, "--crop", 32], "cannot crop 32x32"),
        ((32, 32), ["--resize", 20], "20"),
        ((1, 600), [], "over 16384 pixels long"),
    ],
)
def test_flags_that_do_not_fit(size, flags, cause, echo, saved):
    assert cause in refuse("run", echo(1, 3, 32, 32), "-i", saved(noise(*size)), *flags)


def test_an_input_that_is_no_picture(echo, saved):
    assert "the model takes float32 [4] there" in refuse("run", echo(4), "-i", saved(noise(8, 8)))


@pytest.mark.parametrize("name", ["picture.png", "picture.jpg"])
def test_a_truncated_picture(name, echo, saved):
    path = saved(noise(32, 32), name)
    path.write_bytes(path.read_bytes()[:100])
    assert f"cannot decode {path}" in refuse("run", echo(1, 3, 32, 32), "-i", path)


def test_a_build_without_stb_says_what_to_install(echo, saved, bare_program):
    path = saved(noise(32, 32))
    assert "libstb-dev" in refuse("run", echo(1, 3, 32, 32), "-i", path, program=bare_program)
    assert report("run", echo(1), "-i", 2, program=bare_program)["outputs"][0]["values"] == [2]
