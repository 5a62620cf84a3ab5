"""The architecture of all-MiniLM-L6-v2, a sentence encoder, with seeded weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench import weights

VOCABULARY = 30_522
POSITIONS = 512
WIDTH = 384
HEADS = 12
LAYERS = 6
EPSILON = 1e-12
TOKENS = 128
HIDDEN_BIAS = -10_000.0


def build() -> nn.Module:
    module = Encoder().eval()
    weights.draw_parameters(module)
    return module


def sentences(batch: int, seed: int) -> tuple[Tensor, Tensor]:
    """Token ids and their mask. Each seed after 0 has more padding, so that the mask counts."""
    generator = torch.Generator().manual_seed(seed)
    ids = torch.randint(1, VOCABULARY, (batch, TOKENS), generator=generator)
    ids[:, TOKENS // (1 + seed) :] = 0
    return ids, (ids != 0).long()


class Layer(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value, self.output = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.attention_norm = nn.LayerNorm(WIDTH, EPSILON)
        self.perceptron = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )
        self.perceptron_norm = nn.LayerNorm(WIDTH, EPSILON)

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        q, k, v = (
            linear(x).view(len(x), -1, HEADS, WIDTH // HEADS).transpose(1, 2)
            for linear in (self.query, self.key, self.value)
        )
        heads = functional.scaled_dot_product_attention(q, k, v, bias)
        x = self.attention_norm(x + self.output(heads.transpose(1, 2).flatten(2)))
        return self.perceptron_norm(x + self.perceptron(x))


class Encoder(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(VOCABULARY, WIDTH)
        self.token_types = nn.Embedding(2, WIDTH)
        self.positions = nn.Embedding(POSITIONS, WIDTH)
        self.norm = nn.LayerNorm(WIDTH, EPSILON)
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        x = self.words(ids) + self.token_types.weight[0] + self.positions.weight[: ids.shape[1]]
        x = self.norm(x)
        # Added, as in BERT: ONNX spells a boolean mask with an operator that has no WebGPU kernel.
        bias = (1 - mask[:, None, None].float()) * HIDDEN_BIAS
        for layer in self.layers:
            x = layer(x, bias)
        return functional.normalize((x * mask[..., None]).sum(1))
