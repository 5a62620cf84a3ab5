"""examples/diffusion, on a tiny random pipeline, against diffusers' own pictures."""

import json
import shutil
import string
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import diffusers
import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from harness import cached_folder
from tolerances import assert_outputs

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "diffusion"
sys.path.insert(0, str(EXAMPLE))

import convert  # noqa: E402
import draw  # noqa: E402
import schedule  # noqa: E402

PROMPT = "A red  fox"
WIDTH, HEIGHT = 24, 16
STEPS = 5


def tiny_tokenizer():
    """A token for each letter. As in Stable Diffusion 2, the padding is not the end token."""
    letters = ["!", *string.ascii_lowercase]
    tokens = [*letters, *(f"{x}</w>" for x in letters), "<|startoftext|>", "<|endoftext|>"]
    vocab = {token: index for index, token in enumerate(tokens)}
    return transformers.CLIPTokenizer(vocab=vocab, merges=[], pad_token="!", model_max_length=12)


def tiny_text_encoder(tokenizer):
    config = transformers.CLIPTextConfig(
        vocab_size=len(tokenizer),
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=tokenizer.model_max_length,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    return transformers.CLIPTextModel(config)


def tiny_pipeline():
    """Each further block costs seconds to export and to compile."""
    torch.manual_seed(0)
    tokenizer = tiny_tokenizer()
    blocks = {"layers_per_block": 1, "norm_num_groups": 4}
    unet = diffusers.UNet2DConditionModel(
        sample_size=8,
        block_out_channels=(8,),
        down_block_types=("CrossAttnDownBlock2D",),
        mid_block_type=None,
        up_block_types=("UpBlock2D",),
        cross_attention_dim=16,
        attention_head_dim=2,
        **blocks,
    )
    vae = diffusers.AutoencoderKL(
        block_out_channels=(8, 8),
        mid_block_add_attention=False,
        down_block_types=["DownEncoderBlock2D"] * 2,
        up_block_types=["UpDecoderBlock2D"] * 2,
        **blocks,
    )
    scheduler = diffusers.PNDMScheduler(
        beta_start=0.00085,
        beta_end=0.012,
        beta_schedule="scaled_linear",
        skip_prk_steps=True,
        steps_offset=1,
    )
    return diffusers.StableDiffusionPipeline(
        vae, tiny_text_encoder(tokenizer), tokenizer, unet, scheduler, None, None, None, False
    )


@pytest.fixture(scope="module")
def folder():
    """Holds the pipeline, and what convert.py makes of it."""

    def write(folder):
        tiny_pipeline().save_pretrained(folder / "pipeline")
        flags = f"--size {WIDTH} {HEIGHT} --steps {STEPS} 20".split()
        convert.main([str(folder / "pipeline"), f"--out={folder / 'converted'}", *flags])

    key = [Path(module.__file__).read_text() for module in (convert, schedule)]
    key += [version("diffusers"), version("transformers")]
    return cached_folder("diffusion", write, origin=tiny_pipeline, key=" ".join(key))


@pytest.fixture
def pipeline(folder):
    return diffusers.StableDiffusionPipeline.from_pretrained(folder / "pipeline")


@pytest.fixture(scope="module")
def painter(folder):
    painter = draw.Painter(folder / "converted")
    with painter.model:
        yield painter


def expected(pipeline, prompt, noise, *, negative="", steps=STEPS, guidance=7.5):
    return pipeline(
        prompt,
        HEIGHT,
        WIDTH,
        negative_prompt=negative,
        num_inference_steps=steps,
        guidance_scale=guidance,
        latents=torch.from_numpy(noise)[None],
        output_type="np",
    ).images[0]


def assert_same_picture(painter, pipeline, prompt=PROMPT, **options):
    noise = painter.noise(1)
    want = expected(pipeline, prompt, noise, **options)
    assert np.mean((want > 0) & (want < 1)) > 0.9, "the clamp would hide errors"
    got = painter.draw(prompt, noise, **options)
    assert_outputs([got], {"picture": torch.from_numpy(want)})


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"steps": 20},
        {"negative": "blur", "guidance": 3},
        {"guidance": 0},
        {"prompt": "more letters than the text encoder takes"},
    ],
    ids=str,
)
def test_the_picture_is_that_of_diffusers(painter, pipeline, options):
    assert_same_picture(painter, pipeline, **options)


@pytest.mark.parametrize("prediction", ["epsilon", "v_prediction"])
@pytest.mark.parametrize(
    "name",
    ["DDIM", "EulerDiscrete", "PNDM", "HeunDiscrete", "DPMSolverMultistep", "UniPCMultistep"],
)
def test_schedulers(folder, painter, tmp_path, monkeypatch, name, prediction):
    """Only the tables depend on the scheduler, so one export serves all."""
    source = shutil.copytree(folder / "pipeline", tmp_path / "pipeline")
    edit(source / "scheduler" / "scheduler_config.json", prediction_type=prediction)
    pipeline = convert.load_pipeline(str(source), f"{name}Scheduler")
    assert type(pipeline.scheduler).__name__ == f"{name}Scheduler"
    assert pipeline.scheduler.config.prediction_type == prediction

    tables = tmp_path / "schedules.json"
    convert.write_schedules({STEPS: schedule.tabulate(pipeline.scheduler, STEPS)}, tables)
    monkeypatch.setattr(painter, "schedules", json.loads(tables.read_text()))
    assert_same_picture(painter, pipeline)


def test_no_step_reads_back(painter, monkeypatch):
    model, run, reports = painter.model, painter.model.run, []

    def reporting(*inputs, method, **options):
        outputs = run(*inputs, method=method, **options)
        reports.append((method, model.last_run))
        return outputs

    monkeypatch.setattr(model, "run", reporting)
    picture = painter.draw(PROMPT, painter.noise(0))
    denoising = [("denoise", 0, 0)] * (STEPS + 1)  # PNDM's first step runs the UNet twice.
    assert [(method, r.readbacks, r.bytes_read_back) for method, r in reports] == [
        ("encode", 1, 4),  # the word in which the embedding would report a bad index
        *denoising,
        ("decode", 1, picture.nbytes),
    ]
    # After the noise, only the weights, the timestep and the guidance go up.
    assert {r.bytes_uploaded for _, r in reports[2:-1]} == {4 * (painter.depth + 2)}


def test_the_command_draws_without_pytorch(folder, painter, pipeline, tmp_path):
    lacking = "sys.modules.update(torch=None, diffusers=None, transformers=None, executorch=None)"
    script = f"import runpy, sys; {lacking}; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    path = tmp_path / "fox.png"
    flags = [f"--model={folder / 'converted'}", f"--out={path}", "--seed=3", "--negative=blur"]
    subprocess.run([sys.executable, "-c", script, EXAMPLE / "draw.py", PROMPT, *flags], check=True)
    want = expected(pipeline, PROMPT, painter.noise(3), negative="blur")
    np.testing.assert_allclose(np.asarray(Image.open(path)) / 255, want, 0, 0.5 / 255 + 1e-4)


def test_drawing_names_the_steps_that_there_are(folder):
    with pytest.raises(SystemExit, match="no schedule of 7 steps; choose from 5, 20"):
        draw.main([PROMPT, f"--model={folder / 'converted'}", "--steps=7"])


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def assert_refused(source, out, message, flags=""):
    with pytest.raises(SystemExit, match=message):
        convert.main([str(source), f"--out={out}", *flags.split()])
    assert not out.exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--scheduler=EulerAncestralDiscreteScheduler", "adds noise"),
        ("--scheduler=DDPMScheduler", "adds noise"),
        ("--scheduler=Euler", "choose from .*EulerDiscreteScheduler"),
        ("--scheduler=DDIMScheduler --steps 1001", "cannot take 1001 steps"),
        ("--size 24 15", "multiples of 2"),
    ],
)
def test_options_that_are_refused(folder, tmp_path, flags, message):
    assert_refused(folder / "pipeline", tmp_path / "out", message, flags)


def test_a_pipeline_in_float16_is_widened(pipeline, tmp_path):
    pipeline.to(torch.float16).save_pretrained(tmp_path)
    stages = convert.Stages(convert.load_pipeline(str(tmp_path)))
    assert {weight.dtype for weight in stages.parameters()} == {torch.float32}


def test_another_kind_of_pipeline_is_refused(tmp_path):
    (tmp_path / "model_index.json").write_text('{"_class_name": "StableDiffusionXLPipeline"}')
    assert_refused(tmp_path, tmp_path / "out", "it is a StableDiffusionXLPipeline")


def test_a_folder_without_a_pipeline_is_refused(tmp_path):
    assert_refused(tmp_path, tmp_path / "out", "model_index.json")


@pytest.mark.parametrize(
    ("part", "config", "message"),
    [
        ("unet", {"in_channels": 9}, "inpainting"),
        ("unet", {"time_cond_proj_dim": 4}, "takes the guidance as an input"),
        ("text_encoder", {"use_attention_mask": True}, "masks the padding"),
    ],
)
def test_parts_that_are_refused(pipeline, tmp_path, part, config, message):
    module = getattr(pipeline, part)
    (module.register_to_config if part == "unet" else lambda **c: module.config.update(c))(**config)
    with pytest.raises(schedule.Unusable, match=message):
        convert.convert(pipeline, tmp_path, [STEPS])


@pytest.mark.parametrize("setting", ["clip_sample", "thresholding"])
def test_a_scheduler_that_clips_is_refused(setting):
    scheduler = diffusers.DDIMScheduler(**{"clip_sample": False, setting: True})
    with pytest.raises(schedule.Unusable, match="clips"):
        schedule.tabulate(scheduler, STEPS)
