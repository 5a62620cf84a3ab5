"""libpteron_tokenizer, through ctypes."""

import ctypes as c
import os
import sys
from enum import IntEnum
from pathlib import Path

from pteron._bindings import (
    SIGNATURES,
    STATUS_NAMES,
    DecoderOptions,
    EncodeOptions,
    Error,
    Text,
    Tokens,
)
from pteron._program import c_source

BUILD = Path(os.environ.get("PTERON_BUILD", Path(__file__).resolve().parents[2] / "build"))
SUFFIX = ".dylib" if sys.platform == "darwin" else ".so"

Status = IntEnum("Status", [name.removeprefix("error_").upper() for name in STATUS_NAMES], start=0)


class Refusal(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


library = c.CDLL(str(BUILD / f"libpteron_tokenizer{SUFFIX}"))
for name, (result, *parameters) in SIGNATURES.items():
    if function := getattr(library, name, None):
        function.restype, function.argtypes = result, parameters


def call(function, *arguments):
    error = Error()
    if status := function(*arguments, error):
        raise Refusal(Status(status), error.message.decode(errors="replace"))


class Tokenizer:
    """Opens a path, or the bytes of a file."""

    def __init__(self, file):
        self.handle = c.c_void_p()
        call(library.pteron_tokenizer_open, c_source(file), self.handle)
        info = library.pteron_tokenizer_describe(self.handle).contents
        self.vocabulary_size = info.vocabulary_size

    def __del__(self):
        library.pteron_tokenizer_release(self.handle)

    def find_special(self, spelling):
        return library.pteron_tokenizer_find_special(self.handle, spelling.encode())

    def append(self, tokens, text, **options):
        data = text if isinstance(text, bytes) else text.encode()
        arguments = data, len(data), EncodeOptions(**options)
        call(library.pteron_tokenizer_encode, self.handle, *arguments, tokens)

    def encode(self, text, **options):
        tokens = Tokens()
        try:
            self.append(tokens, text, **options)
            return tokens.ids[: tokens.count]
        finally:
            library.pteron_tokens_release(tokens)

    def decode(self, ids, **options):
        decoder = Decoder(self, **options)
        return "".join(map(decoder.push, ids)) + decoder.finish()


class Decoder:
    """Decodes each result strictly, so that a split character raises."""

    def __init__(self, tokenizer, **options):
        self.handle = c.c_void_p()
        call(
            library.pteron_decoder_create, tokenizer.handle, DecoderOptions(**options), self.handle
        )

    def __del__(self):
        library.pteron_decoder_release(self.handle)

    def push(self, token):
        text = Text()
        call(library.pteron_decoder_push, self.handle, token, text)
        return self.read(text)

    def finish(self):
        return self.read(library.pteron_decoder_finish(self.handle))

    @staticmethod
    def read(text):
        chars = c.c_void_p.from_buffer(text, Text.chars.offset)  # The field stops at a zero.
        data = c.string_at(chars, text.size + 1)
        assert data[-1] == 0
        return data[:-1].decode()
