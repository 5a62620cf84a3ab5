"""Compares our tokenizer with Hugging Face's."""

import tokenizers
from binding import Tokenizer


def open_both(content):
    return Tokenizer(content), tokenizers.Tokenizer.from_str(content.decode()).compile()


def assert_same_ids(content, texts):
    ours, theirs = open_both(content)
    for text in texts:
        parsed = ours.encode(text, parse_special=True, add_begin_tokens=True, add_end_tokens=True)
        assert parsed == theirs.encode(text).ids, ascii(text)
        plain = theirs.encode(text, add_special_tokens=False, encode_special_tokens=True)
        assert ours.encode(text) == plain.ids, ascii(text)


def assert_same_text(content, texts):
    ours, theirs = open_both(content)
    for text in texts:
        ids = theirs.encode(text).ids
        assert ours.decode(ids) == theirs.decode(ids), ascii(text)
        shown = theirs.decode(ids, skip_special_tokens=False)
        assert ours.decode(ids, show_special=True) == shown, ascii(text)
