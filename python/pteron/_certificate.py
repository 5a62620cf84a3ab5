"""Certificates. The library proves, reads and writes them; this only holds one."""

import contextlib
import ctypes
import os
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, Self

from . import _capi
from ._arguments import checked_integer
from ._errors import ArgumentError, FileError
from ._weights import Weights

Proof = Literal["strict", "liveness"]


class Certificate:
    """The claim that one output of one method of one file can be skipped.

    `Model.certify`, `Certificate.load` and `Certificate.parse` make these, and `str` gives the line
    of text. Each run proves the claim again before it relies on it.

    Attributes:
        method: The name of the method.
        output: The index of the output.
        proof: "strict" or "liveness".
        flaw: Why its text could not be understood, or else None. No run acts on a flawed
            certificate, and its other attributes mean nothing.
    """

    def __init__(self, handle: int, issuer: Weights | None) -> None:
        library = _capi.library()
        self._handle = handle
        self._lock = threading.Lock()
        self._device = None if issuer is None else issuer.device
        if issuer is None:
            weakref.finalize(self, library.pteron_certificate_release, handle).atexit = False
        else:
            issuer.device.release_with(
                self, library.pteron_certificate_release, handle, keeping=issuer.program
            )
        info = library.pteron_certificate_describe(handle).contents
        self.method: str = _capi.text(info.method)
        self.output: int = info.output
        self.proof: str = _capi.PROOFS[info.proof]
        self.flaw: str | None = _capi.text(info.flaw) or None

    @classmethod
    def parse(cls, text: str | bytes) -> Self:
        """The certificate that a line of text spells. Malformed text gives one with a `flaw`."""
        if not isinstance(text, str | bytes):
            raise ArgumentError(f"cannot parse {type(text).__name__}; pass a certificate's text")
        line = text.encode(errors="replace") if isinstance(text, str) else text
        return cls(_capi.create(_capi.library().pteron_certificate_parse, line, len(line)), None)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Parses a file that `save` or `pteron certify` wrote."""
        try:
            contents = Path(path).read_bytes()
        except OSError as error:
            raise FileError(f"cannot read {path}: {error.strerror}") from None
        return cls.parse(contents)

    def save(self, path: str | os.PathLike[str]) -> None:
        line = f"{self}\n".encode()
        try:
            Path(path).write_bytes(line)
        except OSError as error:
            raise FileError(f"cannot write {path}: {error.strerror}") from None

    def __str__(self) -> str:
        line = ctypes.c_char_p()
        # This hashes the issuer's file, which its device's lock guards.
        program_lock = contextlib.nullcontext() if self._device is None else self._device.lock
        with program_lock, self._borrowed() as handle:
            _capi.call(_capi.library().pteron_certificate_text, handle, line)
        return _capi.text(line.value)

    def __repr__(self) -> str:
        claim = self.flaw or f"output {self.output} of {self.method}, {self.proof}"
        return f"<pteron.Certificate: {claim}>"

    @contextlib.contextmanager
    def _borrowed(self) -> Iterator[int]:
        """The handle, for one thread at a time: models on different devices can share it."""
        with self._lock:
            yield self._handle


def certify(weights: Weights, method: str, output: int, proof: Proof) -> Certificate:
    if proof not in _capi.PROOFS:
        raise ArgumentError(f'there is no proof {proof!r}; pass "strict" or "liveness"')
    weights.call(method)  # Refuses a name that the program lacks.
    claim = (method.encode(), checked_integer("output", output), _capi.PROOFS.index(proof))
    with weights.device.lock:
        handle = _capi.create(
            _capi.library().pteron_program_certify, weights.program.handle, *claim
        )
    return Certificate(handle, weights)
