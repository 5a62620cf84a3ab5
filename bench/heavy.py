"""Models whose time is all arithmetic: published architectures, with seeded weights."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from bench import weights

POOL_SIZE = 30_000  # the longest row has 23,040 weights


class FirstOutput(nn.Module):  # type: ignore[misc]
    def __init__(self, model: nn.Module, method: str = "forward") -> None:
        super().__init__()
        self.model, self.method = model, method

    def forward(self, *inputs: Tensor) -> Tensor:
        return getattr(self.model, self.method)(*inputs)[0]


def _transformer(kind: str, **sizes: Any) -> nn.Module:
    import transformers

    return transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **sizes))


def _whisper_encoder() -> nn.Module:
    sizes = {"encoder_layers": 12, "encoder_attention_heads": 12, "encoder_ffn_dim": 3072}
    return FirstOutput(_transformer("whisper", d_model=768, decoder_layers=0, **sizes).encoder)


def _dinov2() -> nn.Module:
    return FirstOutput(
        _transformer("dinov2", hidden_size=384, num_attention_heads=6, image_size=518)
    )


def _qwen3() -> nn.Module:
    heads = {"num_attention_heads": 16, "num_key_value_heads": 8, "head_dim": 128}
    sizes = {"hidden_size": 1024, "intermediate_size": 3072, "num_hidden_layers": 4}
    return FirstOutput(_transformer("qwen3", use_cache=False, **heads, **sizes))


def _vae_decoder() -> nn.Module:
    import diffusers

    vae = diffusers.AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 4,
        up_block_types=["UpDecoderBlock2D"] * 4,
        block_out_channels=(128, 256, 512, 512),
        layers_per_block=2,
    )
    vae.encoder = None
    return FirstOutput(vae, "decode")


def _unet() -> nn.Module:
    import diffusers

    unet = diffusers.UNet2DConditionModel(
        down_block_types=("CrossAttnDownBlock2D", "CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D", "CrossAttnUpBlock2D"),
        block_out_channels=(320, 640, 1280),
        layers_per_block=1,
        cross_attention_dim=768,
    )
    return FirstOutput(unet)


def _padded_sentences() -> tuple[Tensor, ...]:
    mask = (torch.arange(128) < torch.randint(16, 129, (32, 1))).long()
    return torch.randint(1, 30_000, mask.shape) * mask, mask


MODELS: dict[str, tuple[Callable[[], nn.Module], Callable[[], tuple[Tensor, ...]]]] = {
    "whisper-small-encoder": (_whisper_encoder, lambda: (torch.randn(1, 80, 3000),)),
    "bert-base": (lambda: FirstOutput(_transformer("bert")), _padded_sentences),
    "dinov2-small": (_dinov2, lambda: (torch.randn(1, 3, 518, 518),)),
    "qwen3-4-layers": (_qwen3, lambda: (torch.randint(150_000, (1, 1024)),)),
    "sd-vae-decoder": (_vae_decoder, lambda: (torch.randn(1, 4, 32, 32),)),
    "sd-unet-cut": (
        _unet,
        lambda: (torch.randn(1, 4, 64, 64), torch.randint(1000, (1,)), torch.randn(1, 77, 768)),
    ),
}


def build(model: str) -> nn.Module:
    module = MODELS[model][0]().eval()
    weights.draw_parameters(module, POOL_SIZE)
    return module


def inputs(model: str, seed: int) -> tuple[Tensor, ...]:
    torch.manual_seed(seed)
    return MODELS[model][1]()
