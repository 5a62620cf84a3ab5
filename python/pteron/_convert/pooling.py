"""From tokens' vectors to a text's, as the files of a sentence-transformers model say."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch.nn import functional

from .._errors import FormatError, UnsupportedError, first_line
from .._reading import read_json, read_json_object


def _weighted_sum(hidden: Any, weights: Any) -> Any:
    return (hidden * weights).sum(1)


def _mean(hidden: Any, weights: Any) -> Any:
    return _weighted_sum(hidden, weights) / weights.sum(1).clamp(min=1e-9)


def last_marked(hidden: Any, mask: Any) -> Any:
    places = mask * torch.arange(1, mask.shape[1] + 1)[:, None]
    return _weighted_sum(hidden, mask * (places == places.amax(1, keepdim=True)))


# Each takes [batch, tokens, width] and a mask [batch, tokens, 1]. Several are joined in this order.
_MODES: dict[str, Callable[[Any, Any], Any]] = {
    "cls": lambda hidden, _: hidden[:, 0],
    "max": lambda hidden, mask: hidden.masked_fill(mask == 0, -1e9).amax(1),
    "mean": _mean,
    "mean_sqrt_len_tokens": lambda hidden, mask: _mean(hidden, mask) * mask.sum(1).sqrt(),
    "weightedmean": lambda hidden, mask: _mean(hidden, mask * mask.cumsum(1)),
    "lasttoken": last_marked,
}
_FLAGS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}


class _Normalize(torch.nn.Module):  # type: ignore[misc]
    def forward(self, x: Any) -> Any:
        return functional.normalize(x, dim=-1)


class Pooling(torch.nn.Module):  # type: ignore[misc]
    """A model with no such files gets the mean, as sentence-transformers gives it."""

    def __init__(self, folder: Path, *, is_causal: bool) -> None:
        super().__init__()
        self.modes = ["lasttoken" if is_causal else "mean"]
        self.pools_prompt = True
        self.layers = torch.nn.Sequential()
        for module in read_json(folder / "modules.json") or []:
            self._add(module["type"].rpartition(".")[2], folder / module["path"])

    def forward(self, hidden: Any, attention_mask: Any) -> Any:
        mask = attention_mask[..., None].float()
        return self.layers(torch.cat([_MODES[mode](hidden, mask) for mode in self.modes], -1))

    def _add(self, kind: str, folder: Path) -> None:
        if kind == "Pooling":
            self._choose_modes(read_json_object(folder / "config.json"), folder)
        elif kind == "Dense":
            self.layers += _dense(read_json_object(folder / "config.json"), folder)
        elif kind == "Normalize":
            self.layers.append(_Normalize())
        elif kind != "Transformer":
            raise _lacking(f"a step {kind!r}")

    def _choose_modes(self, config: dict[str, Any], folder: Path) -> None:
        flagged = [mode for flag, mode in _FLAGS.items() if config.get(f"pooling_mode_{flag}")]
        named = config.get("pooling_mode") or flagged
        self.modes = [named] if isinstance(named, str) else named
        self.pools_prompt = config.get("include_prompt", True)
        if not self.modes or not set(self.modes) <= _MODES.keys():
            raise _lacking(f"the pooling {self.modes} in {folder}")


def _dense(config: dict[str, Any], folder: Path) -> Any:
    """The activation is looked up in torch.nn, and never imported by the name that a file gives."""
    package, _, name = config.get("activation_function", "torch.nn.Tanh").rpartition(".")
    activation = getattr(torch.nn, name, None) if package.startswith("torch.nn") else None
    if not isinstance(activation, type) or config.get("use_residual"):
        raise _lacking(f"a dense layer with {package}.{name} or a residual")
    linear = torch.nn.Linear(config["in_features"], config["out_features"], config["bias"])
    stored = _read_weights(folder)
    linear.load_state_dict({key.removeprefix("linear."): x for key, x in stored.items()})
    return torch.nn.Sequential(linear.requires_grad_(False), activation())


def _read_weights(folder: Path) -> Any:
    try:
        if (file := folder / "model.safetensors").exists():
            return safetensors.torch.load_file(file)
        return torch.load(folder / "pytorch_model.bin", weights_only=True, map_location="cpu")
    except Exception as error:  # Those of the two readers have no class in common.
        raise FormatError(
            f"cannot read the weights in {folder} ({first_line(error)}); fetch them again"
        ) from error


def _lacking(what: str) -> UnsupportedError:
    return UnsupportedError(
        f"the model has {what}, which Pteron does not convert; export it with pteron.export"
    )
