"""Texts to vectors, in batches. The pooling is part of the model's file."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ._errors import ArgumentError, UnsupportedError
from ._tokenizer import Tokenizer

if TYPE_CHECKING:
    from ._model import Model

BATCH_TOKENS = 8192
LENGTH_STEP = 16
"""Batches are padded to a multiple of this, since each new shape needs a plan."""

Vectors = NDArray[np.float32]
Parts = list[list[int]]


class Embedder:
    def __init__(self, model: "Model") -> None:
        method = model.methods.get("forward")
        outputs = [value.name for value in method.outputs] if method else []
        if method is None or "embedding" not in outputs:
            raise UnsupportedError(
                "the model gives no embeddings; convert a text encoder with `pteron convert`"
            )
        self._model, self._output = model, outputs.index("embedding")
        self._inputs = [str(value.name) for value in method.inputs]
        self._largest_batch, self._longest = method.inputs[0].shape
        self._prompt = str(model.metadata.get("embedding_prompt", ""))
        self.width = method.outputs[self._output].shape[1]

    def encode(self, tokenizer: Tokenizer, texts: Iterable[str], truncate: bool) -> list[Parts]:
        """The tokens of each text, in as many parts as the model needs."""
        if not isinstance(texts, Iterable):
            raise ArgumentError(f"cannot embed {texts!r}; pass a string, or a list of them")
        opening, closing = tokenizer.framing_tokens()
        room = max(self._longest - len(opening) - len(closing), 1)
        encoded = []
        for index, text in enumerate(texts):
            if not isinstance(text, str):
                raise ArgumentError(f"text {index} is a {type(text).__name__}; pass strings")
            ids = _first_tokens(tokenizer, self._prompt + text, room if truncate else None)
            parts = [
                opening + ids[at : at + room] + closing for at in range(0, len(ids) or 1, room)
            ]
            if not parts[0]:
                raise ArgumentError(f"text {index} has no tokens; pass some text")
            encoded.append(parts)
        return encoded

    def new_vectors(self, count: int) -> Vectors:
        return np.empty((count, self.width), np.float32)

    def fill(self, vectors: Vectors, rows: Sequence[list[int]]) -> Iterator[None]:
        """Yields after each batch. Rows of like length go together, so that little is padding."""
        order = sorted(range(len(rows)), key=lambda row: -len(rows[row]))
        done = 0
        while done < len(order):
            length = min(-(-len(rows[order[done]]) // LENGTH_STEP) * LENGTH_STEP, self._longest)
            batch = order[done : done + max(min(BATCH_TOKENS // length, self._largest_batch), 1)]
            vectors[batch] = self._run([rows[row] for row in batch], length)
            done += len(batch)
            yield

    def embed(self, texts: Sequence[Parts]) -> Vectors:
        rows = [part for parts in texts for part in parts]
        vectors = self.new_vectors(len(rows))
        for _ in self.fill(vectors, rows):
            pass
        if len(rows) == len(texts):
            return vectors
        by_text = np.split(vectors, np.cumsum([len(parts) for parts in texts[:-1]], dtype=int))
        return np.stack([_joined(*each) for each in zip(by_text, texts, strict=True)])

    def _run(self, rows: list[list[int]], length: int) -> Vectors:
        inputs = {name: np.zeros((len(rows), length), np.int32) for name in self._inputs}
        for index, row in enumerate(rows):
            inputs["input_ids"][index, : len(row)] = row
            inputs["attention_mask"][index, : len(row)] = 1
        # Each token's vector is an output too, and is not worth the trip.
        results = self._model.run(*inputs.values(), on_device=True)
        return np.asarray(results[self._output], np.float32)


def _first_tokens(tokenizer: Tokenizer, text: str, most: int | None) -> list[int]:
    """Reads little more of a long text than those need. A cut alters only the tokens near it."""
    size = len(text) if most is None else 16 * most
    while True:
        ids = tokenizer.encode_spelled(text[:size])
        if most is None or size >= len(text) or len(ids) > 2 * most + 128:
            return ids[:most]
        size *= 4


def _joined(vectors: Vectors, parts: Parts) -> Vectors:
    """Their mean by tokens, as long as they are, so that unit vectors give a unit vector."""
    weights = [len(part) for part in parts]
    mean = np.average(vectors, axis=0, weights=weights)
    length = np.average(np.linalg.norm(vectors, axis=1), weights=weights)
    return np.asarray(mean * length / (np.linalg.norm(mean) or 1), np.float32)
