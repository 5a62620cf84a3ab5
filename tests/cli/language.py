"""The tiny Llama of the Python tests, whose ids below 256 are bytes, as the command sees it."""

import json
import sys

import torch
from command import ROOT

sys.path.append(str(ROOT / "tests" / "python"))

import chat_templates
import checksum_model
import tiny_llama

__all__ = ["chat_templates", "checksum_model", "first_prompt", "generate", "text_of", "tiny_llama"]

# The model is so small that more threads only wait for each other.
torch.set_num_threads(1)


def generate(folder, tokenizer=None):
    """The start of a command line. The default tokenizer has ChatML's special tokens."""
    path = folder / "tokenizer.json"
    path.write_text(json.dumps(tokenizer or tiny_llama.tokenizer_json(tiny_llama.CHATML)))
    return "generate", tiny_llama.path(), "--tokenizer", path


def text_of(ids):
    return bytes(token for token in ids if token < 256).decode(errors="replace")


def first_prompt(is_wanted):
    """A random model says what it says, so a test looks for a prompt that leads where it needs."""
    return next(prompt for number in range(2000) if is_wanted(prompt := f"Tale {number}"))
