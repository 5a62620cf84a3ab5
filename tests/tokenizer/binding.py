"""libpteron_tokenizer, through ctypes."""

import ctypes as c
import os
import sys
from enum import IntEnum
from pathlib import Path

BUILD = Path(os.environ.get("PTERON_BUILD", Path(__file__).resolve().parents[2] / "build"))
SUFFIX = ".dylib" if sys.platform == "darwin" else ".so"


class Status(IntEnum):
    OK, ARGUMENT, IO, FORMAT, UNSUPPORTED = range(5)


class Refusal(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


def struct(**fields):
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


Ids = c.POINTER(c.c_int32)
Error = struct(status=c.c_int, message=c.c_char * 4096)
Source = struct(path=c.c_char_p, bytes=c.c_char_p, size=c.c_size_t)
Info = struct(size=c.c_int64, begin=Ids, begin_count=c.c_size_t, end=Ids, end_count=c.c_size_t)
Tokens = struct(ids=Ids, count=c.c_size_t, capacity=c.c_size_t)
Text = struct(chars=c.c_void_p, size=c.c_size_t)
EncodeOptions = struct(
    size=c.c_size_t,
    parse_special=c.c_bool,
    add_begin_tokens=c.c_bool,
    add_end_tokens=c.c_bool,
    continues=c.c_bool,
)
DecoderOptions = struct(size=c.c_size_t, show_special=c.c_bool, continues=c.c_bool)

library = c.CDLL(str(BUILD / f"libpteron_tokenizer{SUFFIX}"))
library.pteron_tokenizer_describe.restype = c.POINTER(Info)
library.pteron_decoder_finish.restype = Text


def call(function, *arguments):
    error = Error()
    if status := function(*arguments, c.byref(error)):
        raise Refusal(Status(status), error.message.decode(errors="replace"))


def options_of(kind, **fields):
    return c.byref(kind(size=c.sizeof(kind), **fields))


class Tokenizer:
    """Opens a path, or the bytes of a file."""

    def __init__(self, file):
        self.handle = c.c_void_p()
        is_path = isinstance(file, Path)
        source = Source(path=bytes(file)) if is_path else Source(bytes=file, size=len(file))
        call(library.pteron_tokenizer_open, c.byref(source), c.byref(self.handle))
        self.vocabulary_size = library.pteron_tokenizer_describe(self.handle).contents.size

    def __del__(self):
        library.pteron_tokenizer_release(self.handle)

    def find_special(self, spelling):
        return library.pteron_tokenizer_find_special(self.handle, spelling.encode())

    def append(self, tokens, text, **options):
        data = text if isinstance(text, bytes) else text.encode()
        arguments = data, c.c_size_t(len(data)), options_of(EncodeOptions, **options)
        call(library.pteron_tokenizer_encode, self.handle, *arguments, c.byref(tokens))

    def encode(self, text, **options):
        tokens = Tokens()
        try:
            self.append(tokens, text, **options)
            return tokens.ids[: tokens.count]
        finally:
            library.pteron_tokens_release(c.byref(tokens))

    def decode(self, ids, **options):
        decoder = Decoder(self, **options)
        return "".join(map(decoder.push, ids)) + decoder.finish()


class Decoder:
    """Decodes each result strictly, so that a split character raises."""

    def __init__(self, tokenizer, **options):
        self.handle = c.c_void_p()
        arguments = tokenizer.handle, options_of(DecoderOptions, **options), c.byref(self.handle)
        call(library.pteron_decoder_create, *arguments)

    def __del__(self):
        library.pteron_decoder_release(self.handle)

    def push(self, token):
        text = Text()
        call(library.pteron_decoder_push, self.handle, token, c.byref(text))
        return self.read(text)

    def finish(self):
        return self.read(library.pteron_decoder_finish(self.handle))

    @staticmethod
    def read(text):
        data = c.string_at(text.chars, text.size + 1)
        assert data[-1] == 0
        return data[:-1].decode()
