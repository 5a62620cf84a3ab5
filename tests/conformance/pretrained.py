"""Published encoders, as plain modules over their checkpoints, and real inputs for them."""

from pathlib import Path

import huggingface_hub
import safetensors.torch
import skimage.data
import tokenizers
import torch
from torch import nn
from torch.nn import functional

EPSILON = 1e-12
HEADS = 12


def fetch(model: str, file: str) -> Path:
    return Path(huggingface_hub.hf_hub_download(model, file))


def photographs() -> list[torch.Tensor]:
    """A cat, a cup of coffee and others, each [1, 3, 224, 224] from -1 to 1."""
    names = ("chelsea", "coffee", "astronaut", "rocket")
    pixels = (torch.from_numpy(getattr(skimage.data, name)()) for name in names)
    planes = (each.permute(2, 0, 1)[None].contiguous() / 127.5 - 1 for each in pixels)
    return [functional.interpolate(x, (224, 224), mode="bilinear", antialias=True) for x in planes]


class Encoder(nn.Module):
    source: str

    def __init__(self):
        super().__init__()
        checkpoint = safetensors.torch.load_file(fetch(self.source, "model.safetensors"))
        for name, tensor in checkpoint.items():
            self.register_buffer(name.replace(".", "_"), tensor.clone())

    def stored(self, name):
        return getattr(self, name.replace(".", "_"))

    def affine(self, name):
        return self.stored(f"{name}.weight"), self.stored(f"{name}.bias")

    def linear(self, x, name):
        return functional.linear(x, *self.affine(name))

    def norm(self, x, name):
        return functional.layer_norm(x, x.shape[-1:], *self.affine(name), EPSILON)

    def attention(self, x, layer, kind, mask=None):
        q, k, v = (
            self.linear(x, f"{layer}.attention.{kind}.{part}").unflatten(-1, (HEADS, -1))
            for part in ("query", "key", "value")
        )
        heads = functional.scaled_dot_product_attention(
            q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), mask
        )
        return self.linear(heads.transpose(1, 2).flatten(2), f"{layer}.attention.output.dense")

    def perceptron(self, x, layer):
        hidden = functional.gelu(self.linear(x, f"{layer}.intermediate.dense"))
        return self.linear(hidden, f"{layer}.output.dense")


class MiniLM(Encoder):
    source = "sentence-transformers/all-MiniLM-L6-v2"
    length = torch.export.Dim("length", max=128)
    dynamic_shapes = ({1: length}, {1: length})
    SENTENCES = (
        "A cat sleeps on the warm windowsill.",
        "The kitten is napping in the sun by the window, as it does on most afternoons.",
        "Interest rates rose.",
        "The committee met again, and again it could not agree on a date. " * 8,
    )

    def examples(self):
        """Each sentence is followed by padding that its mask hides."""
        tokenizer = tokenizers.Tokenizer.from_file(str(fetch(self.source, "tokenizer.json")))
        for sentence in self.SENTENCES:
            tokens = [token for token in tokenizer.encode(sentence).ids if token]
            ids = torch.tensor([[*tokens, 0, 0]])
            yield ids, (ids != 0).long()

    def forward(self, ids, mask):
        x = functional.embedding(ids, self.stored("embeddings.word_embeddings.weight"))
        x = x + self.stored("embeddings.token_type_embeddings.weight")[0]
        x = x + self.stored("embeddings.position_embeddings.weight")[: ids.shape[1]]
        x = self.norm(x, "embeddings.LayerNorm")
        for layer in (f"encoder.layer.{number}" for number in range(6)):
            x = x + self.attention(x, layer, "self", mask[:, None, None].bool())
            x = self.norm(x, f"{layer}.attention.output.LayerNorm")
            x = self.norm(x + self.perceptron(x, layer), f"{layer}.output.LayerNorm")
        return functional.normalize((x * mask[..., None]).sum(1))


class ViT(Encoder):
    source = "google/vit-base-patch16-224"
    dynamic_shapes = None

    def examples(self):
        return [(picture,) for picture in photographs()[:2]]

    def forward(self, picture):
        projection = self.affine("vit.embeddings.patch_embeddings.projection")
        patches = functional.conv2d(picture, *projection, stride=16).flatten(2).transpose(1, 2)
        x = torch.cat([self.stored("vit.embeddings.cls_token"), patches], 1)
        x = x + self.stored("vit.embeddings.position_embeddings")
        for layer in (f"vit.encoder.layer.{number}" for number in range(12)):
            x = x + self.attention(self.norm(x, f"{layer}.layernorm_before"), layer, "attention")
            x = x + self.perceptron(self.norm(x, f"{layer}.layernorm_after"), layer)
        return self.linear(self.norm(x, "vit.layernorm")[:, 0], "classifier")
