"""Certificates. The library proves, reads and writes them; this only holds one."""

import ctypes
import os
import weakref
from typing import Any, Literal, Self

from . import _bindings, _capi
from ._arguments import checked_integer, checked_name
from ._errors import ArgumentError
from ._program import Program
from ._reading import read_text_or_start
from ._writing import replacing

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

    def __init__(self, handle: int, origin: Program | bytes) -> None:
        library = _capi.library()
        self._handle = handle
        self._origin = origin  # The library reads a program's bytes if the text is asked for.
        weakref.finalize(self, library.pteron_certificate_release, handle).atexit = False
        info = library.pteron_certificate_describe(handle).contents
        self.method: str = _capi.text(info.method)
        self.output: int = info.output
        self.proof: str = _bindings.PROOF_NAMES[info.proof]
        self.flaw: str | None = _capi.text(info.flaw) or None

    @classmethod
    def parse(cls, text: str | bytes) -> Self:
        """The certificate that a line of text spells. Malformed text gives one with a `flaw`."""
        if not isinstance(text, str | bytes):
            raise ArgumentError(f"cannot parse {type(text).__name__}; pass a certificate's text")
        line = text.encode(errors="replace") if isinstance(text, str) else text
        return cls(_capi.create(_capi.library().pteron_certificate_parse, line, len(line)), line)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Parses a file that `save` or `pteron certify` wrote."""
        return cls.parse(read_text_or_start(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        line = f"{self}\n".encode()
        with replacing(path) as file:
            file.write(line)

    def __reduce__(self) -> tuple[Any, ...]:
        # A flawed certificate has no text but that which it was parsed from.
        return self.parse, (self._origin if isinstance(self._origin, bytes) else str(self),)

    def __str__(self) -> str:
        line = ctypes.c_char_p()
        _capi.call(_capi.library().pteron_certificate_text, self._handle, line)
        return _capi.text(line.value)

    def __repr__(self) -> str:
        claim = self.flaw or f"output {self.output} of {self.method}, {self.proof}"
        return f"<pteron.Certificate: {claim}>"


def certify(program: Program, method: str, output: int, proof: Proof) -> Certificate:
    if proof not in _bindings.PROOF_NAMES:
        raise ArgumentError(f'there is no proof {proof!r}; pass "strict" or "liveness"')
    name = checked_name("method", method)
    claim = (name, checked_integer("output", output), _bindings.PROOF_NAMES.index(proof))
    handle = _capi.create(_capi.library().pteron_program_certify, program.handle, *claim)
    return Certificate(handle, program)
