"""Small tokenizers, trained here, in the form that each family of models publishes."""

import base64
import json
import math
import struct
import unicodedata
from collections import Counter
from functools import cache
from itertools import pairwise

from character_maps import character_map
from texts import SENTENCES, SPACES, varied_texts

LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN2_PATTERN = LLAMA3_PATTERN.replace("{1,3}", "")

VISIBLE_BYTES = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
HIDDEN_BYTES = [byte for byte in range(256) if byte not in VISIBLE_BYTES]
BYTE_LETTERS = {byte: chr(0x100 + index) for index, byte in enumerate(HIDDEN_BYTES)}
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


def train(text, alphabet, rounds=40, merges_per_round=60):
    """Returns the tokens and the merges. The text is not cut into words first: merges then cross
    every kind of boundary, so a cut in the wrong place changes the ids."""
    tokens, merges = ["", *alphabet], []
    codes = {token: chr(code) for code, token in enumerate(tokens)}
    text = "".join(codes.get(letter, "\0") for letter in text)
    for _ in range(rounds):
        counts = Counter(pair for pair in pairwise(text) if "\0" not in pair)
        for (left, right), _ in counts.most_common(merges_per_round):
            merge = tokens[ord(left)], tokens[ord(right)]
            joined = "".join(merge)
            if joined not in codes:
                codes[joined] = chr(len(tokens))
                tokens.append(joined)
                merges.append(merge)
            text = text.replace(left + right, codes[joined])
    return tokens[1:], merges


def training_text():
    return "".join(varied_texts(1500, seed=0))


@cache
def trained_on_bytes():
    """Each byte is the character of that code."""
    return train(training_text().encode().decode("latin-1"), list(map(chr, range(256))))


@cache
def trained_on_characters():
    """Rare characters are left out, as they are in real vocabularies."""
    text = training_text().replace(" ", "▁")
    # With these, merges could spell a special token.
    alphabet = [letter for letter, _ in Counter(text).most_common(250) if letter not in "<["]
    return train(text, alphabet)


@cache
def scored_tokens():
    """As in SentencePiece, a mark can only start a token, and a score is a float32."""
    text = training_text().replace(" ", "▁")
    tokens = [token for token in trained_on_characters()[0] if "▁" not in token[1:]]
    scores = (math.log((text.count(token) + 1) / len(text)) for token in tokens)
    return [
        (token, *struct.unpack("f", struct.pack("f", score)))
        for token, score in zip(tokens, scores, strict=True)
    ]


@cache
def nfkc_map():
    """Like SentencePiece's default, for the characters of our sentences."""
    letters = sorted(set("".join(SENTENCES)))
    forms = [*letters, *(unicodedata.normalize("NFD", letter) for letter in letters)]
    normal = {form: unicodedata.normalize("NFKC", form) for form in forms}
    spaces = dict.fromkeys([*SPACES, *"▁\u200b\u200d\ufeff\ufffd"], " ")
    replacements = normal | spaces | dict.fromkeys("\x01\x04\x1c\x7f", "")
    return character_map({old: new for old, new in replacements.items() if old != new})


def part(kind, **fields):
    return {"type": kind, **fields}


def sequence(key, *parts):
    return part("Sequence", **{key: list(parts)})


def byte_level(add_prefix_space=False, use_regex=True):
    return part(
        "ByteLevel", add_prefix_space=add_prefix_space, trim_offsets=True, use_regex=use_regex
    )


def split(regex, behavior="Isolated", invert=False):
    return part("Split", pattern={"Regex": regex}, behavior=behavior, invert=invert)


def before_bytes(*parts):
    return sequence("pretokenizers", *parts, byte_level(use_regex=False))


def replace(old, new):
    return part("Replace", pattern={"String": old}, content=new)


def metaspace(scheme, split):
    return part("Metaspace", replacement="▁", prepend_scheme=scheme, split=split)


def added(content, special=True, **flags):
    unset = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {"content": content, "special": special, **unset, **flags}


def template(ids, *names):
    def item(name):
        return {"Sequence" if name in "AB" else "SpecialToken": {"id": name, "type_id": 0}}

    specials = {
        name: {"id": name, "ids": [ids[name]], "tokens": [name]} for name in names if name != "A"
    }
    single, pair = list(map(item, names)), list(map(item, "AB"))
    return part("TemplateProcessing", single=single, pair=pair, special_tokens=specials)


def file_with(model, tokens, added_tokens=(), around=(), **parts):
    ids = {token: index for index, token in enumerate(tokens)}
    for token in added_tokens:
        ids.setdefault(token["content"], len(ids))
    return {
        "version": "1.0",
        "added_tokens": [{"id": ids[token["content"]], **token} for token in added_tokens],
        "normalizer": None,
        "pre_tokenizer": None,
        "post_processor": template(ids, *around) if around else None,
        "model": model,
        **parts,
    }


def tokenizer_json(tokens, merges, added_tokens, model, around=(), **parts):
    vocab = {token: index for index, token in enumerate(tokens)}
    model = part("BPE", vocab=vocab, merges=merges, **model)
    return file_with(model, tokens, added_tokens, around, **parts)


def unigram_json(vocab, model=(), **parts):
    model = part("Unigram", **{"vocab": vocab, "unk_id": 0, **dict(model)})
    return file_with(model, [entry[0] for entry in vocab], **parts)


def on_bytes(pre_tokenizer, added_tokens=(), model=(), without="", **parts):
    tokens, merges = trained_on_bytes()
    tokens = [token.translate(BYTE_LETTERS) for token in tokens if not set(token) & set(without)]
    merges = [
        " ".join(token.translate(BYTE_LETTERS) for token in merge)
        for merge in merges
        if not set("".join(merge)) & set(without)
    ]
    parts = {"pre_tokenizer": pre_tokenizer, "decoder": byte_level(), **parts}
    return tokenizer_json(tokens, merges, added_tokens, dict(model), **parts)


def on_characters(added_tokens=(), model=(), **parts):
    tokens, merges = trained_on_characters()
    specials = ["<unk>", "<s>", "</s>"]
    tokens = [*specials, *BYTE_TOKENS, *tokens]
    model = {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True, **dict(model)}
    strip = part("Strip", content=" ", start=1, stop=0)
    decoder = sequence("decoders", replace("▁", " "), part("ByteFallback"), part("Fuse"), strip)
    parts = {"decoder": decoder, "around": ("<s>", "A"), **parts}
    return tokenizer_json(tokens, merges, [*map(added, specials), *added_tokens], model, **parts)


def on_scores(more_tokens=(), model=(), **parts):
    specials = ["<unk>", "<s>", "</s>"]
    vocab = [*((token, 0.0) for token in [*specials, *more_tokens]), *scored_tokens()]
    added_tokens = [*map(added, specials), added("<left>", lstrip=True)]
    parts = {"decoder": metaspace("always", split=True), "around": ("A", "</s>"), **parts}
    return unigram_json(vocab, model, added_tokens=added_tokens, **parts)


CHATML = [added("<|endoftext|>"), added("<|im_start|>"), added("<|im_end|>")]
LLAMA2_NORMALIZER = sequence("normalizers", part("Prepend", prepend="▁"), replace(" ", "▁"))


def gpt2():
    endoftext = added("<|endoftext|>", normalized=True)
    return on_bytes(byte_level(), [endoftext], post_processor=byte_level())


def smollm2():
    digits = part("Digits", individual_digits=True)
    return on_bytes(sequence("pretokenizers", digits, byte_level()), CHATML, without="\x04\xf4")


def llama3():
    specials = [added("<|begin_of_text|>"), added("<|eot_id|>")]
    words = before_bytes(split(LLAMA3_PATTERN))
    file = on_bytes(words, specials, {"ignore_merges": True}, around=("<|begin_of_text|>", "A"))
    file["post_processor"] = sequence("processors", byte_level(), file["post_processor"])
    return file


def qwen2():
    tokens = [*CHATML, added("<think>", special=False)]
    return on_bytes(before_bytes(split(QWEN2_PATTERN)), tokens, normalizer=part("NFC"))


def llama2():
    return on_characters(normalizer=LLAMA2_NORMALIZER)


def mistral():
    return on_characters([added("[INST]")], pre_tokenizer=metaspace("first", split=False))


def bart():
    file = on_bytes(byte_level(), [added(name, normalized=True) for name in ("<s>", "</s>")])
    begin, end = ([token["content"], token["id"]] for token in file["added_tokens"])
    file["post_processor"] = part(
        "RobertaProcessing", cls=begin, sep=end, trim_offsets=True, add_prefix_space=False
    )
    return file


def t5():
    words = sequence("pretokenizers", part("WhitespaceSplit"), metaspace("always", split=True))
    return on_scores(normalizer=nfkc_map(), pre_tokenizer=words)


def flan_t5():
    one_space = part("Replace", pattern={"Regex": " {2,}"}, content=" ")
    normalizer = sequence("normalizers", nfkc_map(), one_space)
    return on_scores(normalizer=normalizer, pre_tokenizer=metaspace("always", split=True))


FAMILIES = {
    family.__name__: family
    for family in (gpt2, smollm2, llama3, qwen2, llama2, mistral, bart, t5, flan_t5)
}


def as_bytes(file):
    return json.dumps(file, ensure_ascii=False, indent=1).encode()


def tiktoken_model():
    tokens, _ = trained_on_bytes()
    spellings = (base64.b64encode(token.encode("latin-1")) for token in tokens)
    return b"".join(b"%s %d\n" % (spelling, rank) for rank, spelling in enumerate(spellings))
