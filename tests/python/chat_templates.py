"""Chat templates of the common forms, written for these tests, and folders that hold them."""

import dataclasses
import json
from pathlib import Path

from tiny_llama import tokenizer_json


@dataclasses.dataclass(frozen=True)
class Form:
    specials: tuple[str, ...]
    """The first begins a text, and the last ends one."""
    template: str
    takes_system: bool = True
    strips: bool = False
    """Whether its special tokens take the white space after them."""


CHATML = ("<s>", "<|im_start|>", "<|im_end|>")
LLAMA3 = ("<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>")
GEMMA = ("<bos>", "<start_of_turn>", "<end_of_turn>", "<eos>")
PHI = ("<s>", "<|system|>", "<|user|>", "<|assistant|>", "<|end|>", "<|endoftext|>")
MISTRAL = ("<s>", "[INST]", "[/INST]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "</s>")

CHATML_TURNS = """\
{% for turn in messages %}
<|im_start|>{{ turn.role }}
{{ turn.content }}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}
<|im_start|>assistant
{% endif %}
"""
SYSTEM_APART = """\
{%- set has_system = messages[0].role == "system" %}
{%- set turns = messages[1:] if has_system else messages %}
{{- bos_token }}
"""


def mistral(header, ending, answer, where):
    return SYSTEM_APART + (
        "{%- for turn in turns %}{% if turn.role == 'assistant' %}"
        f"{{{{ '{answer}' ~ turn.content ~ eos_token }}}}"
        f"{{% else %}}{header}"
        f"{{{{ messages[0].content ~ '\\n\\n' if has_system and loop.{where} }}}}"
        f"{{{{ turn.content }}}}{ending}{{% endif %}}{{% endfor %}}"
    )


FORMS = {
    "chatml": Form(CHATML, CHATML_TURNS),
    "chatml that begins": Form(CHATML, "{{ bos_token }}" + CHATML_TURNS),
    "chatml with a default system": Form(
        CHATML[1:],
        """{# Tools are left out. #}
{%- if tools %}
    {{- '<|im_start|>system\\nYou can call ' + tools | tojson + '<|im_end|>\\n' }}
{%- elif messages[0]['role'] != 'system' %}
    {{- '<|im_start|>system\\nIt\\'s a test; be kind.<|im_end|>\\n' }}
{%- endif %}
"""
        + CHATML_TURNS,
    ),
    "chatml that thinks": Form(
        CHATML,
        """\
{%- for turn in messages %}
    {{- '<|im_start|>' ~ turn.role ~ '\\n' ~ turn.content | trim ~ eos_token ~ '\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
    {{- '<|im_start|>assistant\\n' }}
    {%- if enable_thinking is not defined or enable_thinking %}{{ 'Let me think:\\n' }}{% endif %}
{%- endif %}""",
    ),
    "llama 3": Form(
        LLAMA3,
        """\
<|begin_of_text|>{% for turn in messages %}<|start_header_id|>{{ turn.role }}<|end_header_id|>

{{ turn.content.strip() }}<|eot_id|>{% endfor %}
{% if add_generation_prompt %}<|start_header_id|>assistant<|end_header_id|>

{% endif %}""",
    ),
    "llama 3 with dates": Form(
        LLAMA3,
        SYSTEM_APART
        + """\
{%- set date = "01 Feb 2003" -%}
<|start_header_id|>system<|end_header_id|>

Cutting Knowledge Date: December 2023
Today Date: {{ date }}

{{ messages[0].content | trim if has_system }}<|eot_id|>
{%- for turn in turns %}<|start_header_id|>{{ turn.role }}<|end_header_id|>

{{ turn.content | trim }}<|eot_id|>{% endfor %}
{% if add_generation_prompt %}<|start_header_id|>assistant<|end_header_id|>

{% endif %}""",
    ),
    "gemma": Form(
        GEMMA,
        SYSTEM_APART
        + """\
{%- for turn in turns %}
{% set role = "model" if turn.role == "assistant" else turn.role %}
<start_of_turn>{{ role }}
{{ messages[0].content + "\\n\\n" if has_system and loop.first }}{{ turn.content | trim -}}
<end_of_turn>
{% endfor %}
{% if add_generation_prompt %}<start_of_turn>model
{% endif %}""",
    ),
    "gemma with no system": Form(
        GEMMA,
        """\
{{ bos_token }}{% for turn in messages %}
{% if turn.role == "system" %}{{ raise_exception("There is no system role") }}{% endif %}
<start_of_turn>{{ "user" if turn.role == "user" else "model" }}
{{ turn.content | trim }}<end_of_turn>
{% endfor %}
{% if add_generation_prompt %}<start_of_turn>model
{% endif %}""",
        takes_system=False,
    ),
    "phi 3": Form(
        PHI,
        """\
{% for turn in messages %}<|{{ turn.role }}|>
{{ turn.content }}<|end|>
{% endfor %}{{ "<|assistant|>\\n" if add_generation_prompt else eos_token }}""",
        strips=True,
    ),
    "phi 4 mini": Form(
        PHI,
        "{% for turn in messages %}<|{{ turn.role }}|>{{ turn.content }}<|end|>{% endfor %}"
        "{% if add_generation_prompt %}<|assistant|>{% endif %}",
    ),
    "phi 4": Form(
        ("<s>", "<|im_start|>", "<|im_sep|>", "<|im_end|>"),
        "{% for turn in messages %}<|im_start|>{{ turn.role }}<|im_sep|>{{ turn.content }}"
        "<|im_end|>{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant<|im_sep|>{% endif %}",
    ),
    "mistral 1": Form(("<s>", "</s>"), mistral(" [INST] ", " [/INST]", " ", "first")),
    "mistral 3": Form(MISTRAL, mistral("[INST] ", "[/INST]", " ", "last")),
    "mistral 7": Form(
        MISTRAL,
        "{{ bos_token }}{% for turn in messages %}"
        "{% if turn.role == 'system' %}[SYSTEM_PROMPT]{{ turn.content }}[/SYSTEM_PROMPT]"
        "{% elif turn.role == 'user' %}[INST]{{ turn.content }}[/INST]"
        "{% else %}{{ turn.content }}</s>{% endif %}{% endfor %}",
    ),
}

# Tokens that span the end of a header and the start of a message.
MERGES = [("Ċ", "Ċ"), ("Ċ", "H"), ("Ġ", "H")]


def write_folder(folder: Path, form: Form, **config) -> Path:
    """A byte's id is its value. The merged tokens follow, and then the special ones."""
    description = tokenizer_json(form.specials)
    description["model"]["merges"] = MERGES
    description["model"]["vocab"] |= {a + b: 256 + i for i, (a, b) in enumerate(MERGES)}
    for token in description["added_tokens"]:
        token["id"] += len(MERGES)
        token["rstrip"] = form.strips
    named = {"bos_token": {"__type": "AddedToken", "content": form.specials[0], "special": True}}
    named |= {"eos_token": form.specials[-1], "model_max_length": 10**30}
    (folder / "tokenizer.json").write_text(json.dumps(description))
    config = named | {"chat_template": form.template} | config
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


def write_unigram_folder(folder: Path, form: Form) -> Path:
    """Its model lists the special tokens in its own vocabulary, as T5's does."""
    path = write_folder(folder, form) / "tokenizer.json"
    pieces = [*map(chr, range(256 + len(MERGES))), *form.specials]
    model = {"type": "Unigram", "unk_id": 0, "vocab": [[piece, -1.0] for piece in pieces]}
    steps = {"model": model, "pre_tokenizer": None, "decoder": {"type": "Fuse"}}
    path.write_text(json.dumps(json.loads(path.read_text()) | steps))
    return folder


def said(role, content):
    return {"role": role, "content": content}


def expected_ids(folder: Path, messages, **variables) -> list[int]:
    from transformers import PreTrainedTokenizerFast

    tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
    return tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, return_dict=False, **variables
    )


def expected_with_spelling(folder: Path, spelling: str) -> list[int]:
    """Those of a first message that is `spelling` between letters, which must stay its bytes."""
    ids = expected_ids(folder, [said("user", "x@x")])
    at = ids.index(ord("@"))
    return [*ids[:at], *spelling.encode(), *ids[at + 1 :]]
