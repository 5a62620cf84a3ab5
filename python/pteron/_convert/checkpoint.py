"""A model's files, and what transformers makes of them."""

import functools
import os
from pathlib import Path
from typing import Any

import torch
import transformers

from .._errors import FileError, FormatError, UnsupportedError, first_line
from .._reading import read_json_object
from . import hub

_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
_TOKENIZER_FILES = ["tokenizer.json", "tokenizer_config.json", "vocab.*", "*.model"]


class Checkpoint:
    """The weights are fetched last, so that an unsupported model costs no long download."""

    def __init__(
        self, model: str | os.PathLike[str], revision: str | None, *, trust_remote_code: bool
    ) -> None:
        self.name = os.fspath(model)
        self._revision, self._trusts_code = revision, trust_remote_code
        self._is_local = os.path.lexists(self.name)
        patterns = [*hub.SMALL_FILES, *(["*.py"] if trust_remote_code else [])]
        self.folder = Path(model) if self._is_local else hub.download(self.name, revision, patterns)
        self._check_config()
        self.config = self._read(transformers.AutoConfig, "configuration")
        self.architecture: str = (self.config.architectures or [""])[0]

    def load(self, auto_class: Any, unused: tuple[str, ...] = ()) -> Any:
        """The model in float32. Only weights whose names start as those `unused` may be absent."""
        if not self._is_local:
            for part in ("", *(f"{dense.name}/" for dense in self.folder.glob("*_Dense"))):
                self._fetch_weights(part)
        model, report = self._read(
            auto_class, "weights", dtype=torch.float32, output_loading_info=True
        )
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
            raise FormatError(
                f"{self.name} lacks {len(missing)} of its model's weights, such as {missing[0]}; "
                "fetch it again, or save it with save_pretrained"
            )
        return model.eval().requires_grad_(False)

    @functools.cached_property
    def tokenizer(self) -> Any:
        """None if the model comes with none."""
        has_files = self._has_any(_TOKENIZER_FILES)
        return self._read(transformers.AutoTokenizer, "tokenizer") if has_files else None

    def preprocessor(self, auto_class: Any) -> Any:
        """None if the model comes with none."""
        is_present = self.config.model_type == "timm_wrapper" or self._has_any(["*processor*.json"])
        return self._read(auto_class, "preprocessor") if is_present else None

    def _fetch_weights(self, part: str) -> None:
        """In the first form that there is. Shards have whatever names their index gives them."""
        for name in _WEIGHT_FILES:
            index = read_json_object(self.folder / f"{part}{name}.index.json")
            shards = map(str, index.get("weight_map", {}).values())
            files = [part + file for file in sorted({name, *shards})]
            hub.download(self.name, self._revision, files)
            if any((self.folder / file).exists() for file in files):
                return

    def _has_any(self, patterns: list[str]) -> bool:
        return any(file for pattern in patterns for file in self.folder.glob(pattern))

    def _check_config(self) -> None:
        path = self.folder / "config.json"
        if not path.is_file():
            raise FileError(
                f"{self.name} has no config.json; pass the name or folder of a transformers model, "
                "or export a module with pteron.export"
            )
        fields = read_json_object(path)
        if fields.get("quantization_config"):
            raise UnsupportedError(
                f"{self.name} is quantized already; convert the model that it was made from, "
                "with int8 or int4 weights"
            )
        is_known = fields.get("model_type") in transformers.CONFIG_MAPPING
        if "auto_map" in fields and not is_known and not self._trusts_code:
            raise UnsupportedError(
                f"{self.name} needs Python code of its own; read that, and if you trust it, pass "
                "--trust-remote-code (trust_remote_code=True)"
            )
        if "model_type" in fields and not is_known and "auto_map" not in fields:
            raise UnsupportedError(
                f"{self.name} is of the type {fields['model_type']!r}, which transformers "
                f"{transformers.__version__} does not know; upgrade that package"
            )

    def _read(self, auto_class: Any, what: str, **options: Any) -> Any:
        try:
            return auto_class.from_pretrained(
                self.folder, trust_remote_code=self._trusts_code, **options
            )
        except MemoryError:
            raise
        except Exception as error:
            raise FormatError(
                f"transformers cannot read the {what} of {self.name} ({first_line(error)}); "
                "check that its files are whole"
            ) from error
