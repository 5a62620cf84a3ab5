"""Writes SentencePiece's character maps, in the form that tokenizer/character_map.c describes."""

import base64
import struct
from itertools import count, groupby

IS_VALUE, ENDS_KEY, IS_FAR = 1 << 31, 1 << 8, 1 << 9


def double_array(values):
    """The units of a trie from bytes to numbers."""
    units, bases = {0: 0}, set()

    def place(index, keys, depth):
        branches = {byte: list(same) for byte, same in groupby(keys, key=lambda key: key[depth])}
        # Some distances are whole blocks, as those in a very large trie must be.
        tried = (index ^ n << 8 for n in count(1)) if depth == 1 else count(max(bases, default=1))
        base = next(
            base
            for base in tried
            if base not in bases and all(base ^ byte not in units for byte in branches)
        )
        bases.add(base)
        distance = index ^ base
        units[index] |= distance << 10 if distance % 256 else distance << 2 | IS_FAR
        units.update({base ^ byte: byte for byte in branches})
        if ended := branches.pop(0, None):
            units[index] |= ENDS_KEY
            units[base] = IS_VALUE | values[ended[0][:-1]]
        for byte, same in branches.items():
            place(base ^ byte, same, depth + 1)

    place(0, sorted(key + b"\0" for key in values), 0)
    return [units.get(index, IS_VALUE) for index in range((max(units) | 255) + 1)]


def compile_map(replacements):
    """Returns the units of the trie, and the text that they point into."""
    starts, text = {}, b""
    for old, new in replacements.items():
        starts[old.encode()] = len(text)
        text += new.encode() + b"\0"
    return double_array(starts), text


def packed(units, text):
    return struct.pack(f"<{1 + len(units)}I", 4 * len(units), *units) + text


def precompiled(data):
    return {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(data).decode()}


def character_map(replacements):
    return precompiled(packed(*compile_map(replacements)))
