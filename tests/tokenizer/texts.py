"""Seeded strings that look for the edges of every step of a tokenizer."""

# ruff: noqa: RUF001

import random
import unicodedata

SENTENCES = [
    "The quick brown fox doesn't jump; it's 1,024 m away and THEY'LL say we'Re late.",
    "Où est passé l'été ? Größere Bären führen Straßen über São Tomé, señor.",
    "Tiếng Việt có nhiều dấu: người, được, những. İstanbul'da ıslak ǅ ſ'ſ K.",
    "Съешь ещё этих мягких булок. Ξεσκεπάζω την ψυχοφθόρα βδελυγμία.",
    "مرحبا بالعالم ١٢٣٤٥، שָׁלוֹם עוֹלָם! سلام‌ها",
    "नमस्ते दुनिया क़लम १२३। বাংলা ভাষা தமிழ் மொழி สวัสดีชาวโลก ๑๒๓ བོད་སྐད།",
    "今天天气很好，我们去公园。 こんにちは、世界！ｶﾞｷﾞ ＡＢＣ１２３ 안녕하세요 세계 𠮷野家",
    "ሰላም ልዑል გამარჯობა Բարեւ ᏣᎳᎩ ᠮᠣᠩᠭᠣᠯ 𐌰𐌱 ½ ² Ⅷ ㊉ ﬁ Å Ω ⓐ 𝒳",
    "😀 👩‍👩‍👧‍👦 👍🏽 🇯🇵 ❤️ 1️⃣ 🏳️‍🌈 🚀🚀🚀 ™ → ∑",
    'def f(x_1, *args):\n    return {"a": x_1[0] ** 2.5e-3}  # done\n\n\tpass\r\n',
    "for (int i = 0; i < n; ++i) { p->q[i] &= ~0xFFu; } /* <b>&amp;</b> */ $HOME \\n",
    "https://example.org/a_b?c=1&d=%20#e 2024-02-29T23:59:59Z 3.14159265358979 ▁ ▁▁x <0x41>",
]
SPACES = [
    " ",
    " ",
    " ",
    "\n",
    "\r\n",
    "\r",
    "\t",
    *"\v\f\x1c\x85\xa0\u1680\u180e\u2003\u2028\u3000",
]
ODDITIES = [*"\0\x01\x04\x7f\xad\u200b\u200d\u0301\u0323\u0308\ufeff\ufffd\ue000\U0010ffff'_"]
# Spellings that the families under test add, and near misses.
MARKERS = [
    *("<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|begin_of_text|>", "<|eot_id|>"),
    *("<|reserved_special_token_7|>", "<s>", "</s>", "<unk>", "[INST]", "<think>", "<think>>"),
    *("<left>", "<right>", "<both>", "word", "café", "<|im_", "<|", "|>", "<s"),
]


def any_character(rng):
    """Libraries differ in their Unicode version, so this keeps to one that all of them know."""
    while True:
        character = chr(rng.randrange(rng.choice([0x250, 0x3400, 0x10000, 0x30000])))
        if unicodedata.ucd_3_2_0.category(character) not in ("Cn", "Cs"):
            return character


def fragment(rng):
    sentence = rng.choice(SENTENCES)
    start = rng.randrange(len(sentence))
    match rng.randrange(12):
        case 0 | 1:
            return rng.choice(SPACES) * rng.choice([1, 1, 2, 3, 4, 9, 33])
        case 2:
            return rng.choice(MARKERS)
        case 3:
            return rng.choice(ODDITIES)
        case 4:
            return "".join(any_character(rng) for _ in range(rng.randint(1, 4)))
        case 5:
            return str(rng.randrange(10 ** rng.randint(1, 12)))
        case 6:
            return sentence[start] * rng.randint(2, 20)
        case 7:
            return unicodedata.normalize("NFD", sentence[start : start + 12])
        case _:
            return sentence[start : start + rng.randint(1, 30)]


def varied_texts(count, seed):
    rng = random.Random(seed)
    return ["".join(fragment(rng) for _ in range(rng.randrange(10))) for _ in range(count)]
