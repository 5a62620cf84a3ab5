"""Compares our tokenizer with Hugging Face's, of either major version."""

from functools import partial

import tokenizers
from binding import Tokenizer

IS_VERSION_0 = tokenizers.__version__.startswith("0.")


def open_theirs(content):
    theirs = tokenizers.Tokenizer.from_str(content.decode())
    return theirs if IS_VERSION_0 else theirs.compile()


def open_both(content):
    return Tokenizer(content), open_theirs(content)


def saved_again(content):
    """Version 1 of the package reads version 1.0 of the format and writes 2.0."""
    return tokenizers.Tokenizer.from_str(content.decode()).to_str().encode()


def plain_encoder(content):
    """To this function, a special token's spelling is text."""
    theirs = open_theirs(content)
    if not IS_VERSION_0:
        return partial(theirs.encode, add_special_tokens=False, encode_special_tokens=True)
    theirs.encode_special_tokens = True
    return partial(theirs.encode, add_special_tokens=False)


def assert_same_ids(content, texts):
    ours, theirs = open_both(content)
    encode_plain = plain_encoder(content)
    for text in texts:
        parsed = ours.encode(text, parse_special=True, add_begin_tokens=True, add_end_tokens=True)
        assert parsed == theirs.encode(text).ids, ascii(text)
        assert ours.encode(text) == encode_plain(text).ids, ascii(text)


def assert_same_text(content, texts):
    ours, theirs = open_both(content)
    for text in texts:
        ids = theirs.encode(text).ids
        assert ours.decode(ids) == theirs.decode(ids), ascii(text)
        shown = theirs.decode(ids, skip_special_tokens=False)
        assert ours.decode(ids, show_special=True) == shown, ascii(text)
