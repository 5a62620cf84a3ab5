"""The ways in which exporters lay a language model out: its methods, and its caches."""

import contextlib
import functools

import pytest
import torch
from torch import nn
from torch.export import Dim

import pteron
from harness import cached_folder
from pteron import _bindings, _capi

VOCABULARY, WIDTH, CONTEXT, WINDOW = 40, 8, 48, 4
METADATA = {"get_max_context_len": CONTEXT}


class Decoder(nn.Module):
    """One head of attention, over the last `window` positions of a cache with `slots`."""

    def __init__(self, slots=CONTEXT, window=CONTEXT, vocabulary=VOCABULARY):
        super().__init__()
        torch.manual_seed(0)
        self.slots, self.window = slots, window
        self.embed, self.head = nn.Embedding(VOCABULARY, WIDTH), nn.Linear(WIDTH, vocabulary)
        self.keys = nn.Buffer(torch.zeros(slots, WIDTH))
        self.requires_grad_(False)

    def forward(self, tokens, positions):
        return self.decode(self.embed(tokens), positions)

    def decode(self, x, positions):
        held = torch.arange(self.slots)
        if self.slots < CONTEXT:
            self.keys.index_copy_(0, positions % self.slots, x[0])
            held = positions[-1] - (positions[-1] - held) % self.slots
        else:
            self.keys.index_copy_(0, positions, x[0])
        return self.attend(x, self.keys, positions, held)

    def attend(self, x, keys, positions, held):
        ages = positions[:, None] - held
        mask = (held >= 0) & (ages >= 0) & (ages < self.window)
        scores = torch.where(mask, (x @ keys.T).sin(), -torch.inf)
        return self.head((5 * scores.softmax(-1) @ keys).sin())

    def greedy(self, history, count):
        """With no cache."""
        tokens = list(history)
        for _ in range(count):
            x, positions = self.embed(torch.tensor([tokens])), torch.arange(len(tokens))
            tokens.append(int(self.attend(x, x[0], positions, positions)[0, -1].argmax()))
        return tokens[len(history) :]


class Sinks(Decoder):
    """Two layers, so that a chunk that overwrites a needed key shows in the last token's logits."""

    SINKS, RING = 2, 8

    def __init__(self, spells_ages):
        super().__init__(self.SINKS + self.RING)
        self.spells_ages = spells_ages
        self.later_keys = nn.Buffer(torch.zeros_like(self.keys))

    def layer(self, x, keys, positions, held):
        at = positions[:, None]
        is_recent = at - held < 5 if self.spells_ages else held > at - self.RING
        mask = (held >= 0) & (held <= at) & (is_recent | (held < self.SINKS))
        return (5 * torch.where(mask, (x @ keys.T).sin(), -torch.inf).softmax(-1) @ keys).sin()

    def decode(self, x, positions):
        slots, last = torch.arange(self.slots), positions[-1]
        turned = last - (last - slots) % self.RING
        held = torch.where(slots < self.SINKS, slots, torch.where(turned >= self.SINKS, turned, -1))
        in_ring = self.SINKS + (positions - self.SINKS) % self.RING
        for keys in (self.keys, self.later_keys):
            keys.index_copy_(0, torch.where(positions < self.SINKS, positions, in_ring), x[0])
            x = self.layer(x, keys, positions, held)
        return self.head(x)

    def attend(self, x, _keys, positions, held):
        for _ in range(2):
            x = self.layer(x, x[0], positions, held)
        return self.head(x)


class EmbeddingsDecoder(Decoder):
    def forward(self, positions, x):
        return self.decode(x, positions)


class Staged(Decoder):
    """The host reads a number from the GPU, and then uses that of a token."""

    def decode(self, x, positions, last):
        is_finite = (x.sum() < 1e9).long().item()
        return super().decode(x, positions) * is_finite + self.bias_after(torch.full((), last))

    def bias_after(self, token):
        return (torch.arange(VOCABULARY) * token).sin()

    def forward(self, tokens, positions):
        return self.decode(self.embed(tokens), positions, tokens[0, -1].item())

    def greedy(self, history, count):
        tokens = list(history)
        for _ in range(count):
            x, positions = self.embed(torch.tensor([tokens])), torch.arange(len(tokens))
            logits = self.attend(x, x[0], positions, positions)[0, -1]
            tokens.append(int((logits + self.bias_after(tokens[-1])).argmax()))
        return tokens[len(history) :]


def traced(module, length=3, *, least=1, most=None):
    inputs = torch.ones(1, length, dtype=torch.long), torch.arange(length)
    size = most and Dim("length", min=least, max=most)
    shapes = most and ({1: size}, {0: size})
    if isinstance(module, EmbeddingsDecoder):
        inputs, shapes = (inputs[1], torch.ones(1, length, WIDTH)), shapes[::-1]
    if isinstance(module, nn.Embedding):
        inputs, shapes = inputs[:1], shapes[:1]
    return torch.export.export(module, inputs, dynamic_shapes=shapes)


METHODS = {
    "prefill and decode": lambda: {
        "prefill": traced(Decoder(), least=2, most=8),
        "decode": traced(Decoder(), 1),
    },
    "a prefill of one length": lambda: {
        "prefill": traced(Decoder(), 8),
        "decode": traced(Decoder(), 1),
    },
    "embedding and decoder": lambda: {
        "token_embedding": traced(Decoder().embed, most=8),
        "text_decoder": traced(EmbeddingsDecoder(), most=16),
    },
    "ring of two windows": lambda: traced(Decoder(2 * WINDOW, WINDOW), most=2 * WINDOW),
    "ring of one window": lambda: traced(Decoder(WINDOW, WINDOW), most=16),
    "sinks": lambda: traced(Sinks(spells_ages=True), most=8),
    "sinks and a window that does not show": lambda: traced(Sinks(spells_ages=False), most=8),
    "stages": lambda: traced(Staged(), most=8),
    "large vocabulary": lambda: traced(Decoder(vocabulary=1 << 20), most=CONTEXT - 1),
    "embedding alone": lambda: {"token_embedding": traced(Decoder().embed, most=8)},
}
METHODS["caches apart"] = METHODS["prefill and decode"]


@functools.cache
def path(name):
    def write(folder):
        from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge
        from executorch.exir.passes import MemoryPlanningPass

        is_shared = "prefill" in name
        planning = MemoryPlanningPass(alloc_graph_input=False, share_mutable_buffers=is_shared)
        config = ExecutorchBackendConfig(memory_planning_pass=planning)
        edge = to_edge(METHODS[name](), METADATA, EdgeCompileConfig(_check_ir_validity=False))
        (folder / "model.pte").write_bytes(edge.to_executorch(config).buffer)

    return cached_folder(name.replace(" ", "-"), write, origin=Decoder) / "model.pte"


def prompt(length, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randint(VOCABULARY, (length,), generator=generator).tolist()


def check_histories(generator, greedy):
    """Continues a history, and replaces its end from several places."""
    history = []
    for more in (prompt(17), prompt(1, 1), prompt(5, 2)):
        tokens = list(generator.generate(more, max_tokens=4))
        assert tokens == greedy(history + more, 4)
        history += more + tokens
    for kept in (len(history), len(history) - 3, 9, 0):
        history = history[:kept] + prompt(3, kept)
        tokens = list(generator.generate(history, max_tokens=3, replace_history=True))
        assert tokens == greedy(history, 3)
        history += tokens


@pytest.mark.parametrize(
    ("name", "window", "chunk"),
    [
        ("prefill and decode", CONTEXT, 8),
        ("a prefill of one length", CONTEXT, 8),
        ("caches apart", CONTEXT, 1),
        ("embedding and decoder", CONTEXT, 8),
        ("ring of two windows", WINDOW, 2 * WINDOW),
        ("ring of one window", WINDOW, WINDOW),
    ],
)
def test_tokens_are_pytorchs(name, window, chunk):
    with pteron.load(path(name)) as model, model.generator() as generator:
        assert (generator.info.context_length, generator.info.chunk_length) == (CONTEXT, chunk)
        check_histories(generator, Decoder(window=window).greedy)


@pytest.mark.parametrize("name", ["sinks", "sinks and a window that does not show"])
def test_no_chunk_overwrites_a_key_that_its_window_needs(name):
    greedy = Sinks(spells_ages=name == "sinks").greedy
    with pteron.load(path(name)) as model, model.generator() as generator:
        for length in (9, 14, 17, 22, 25, 31):
            given = prompt(length, length)
            generator.reset()
            assert list(generator.generate(given, max_tokens=4)) == greedy(given, 4)


@pytest.mark.parametrize(
    "name", ["prefill and decode", "a prefill of one length", "ring of two windows"]
)
def test_a_prompt_goes_in_chunks(name):
    with pteron.load(path(name)) as model, model.generator() as generator:
        list(generator.generate(prompt(40), max_tokens=2))
        assert generator.report.prefill_dispatches < 12 * generator.report.step_dispatches


@pytest.mark.parametrize("keep_all_logits", [False, True])
def test_chunks_fit_the_device_when_every_position_has_logits(limits, keep_all_logits):
    with (
        pteron.load(path("large vocabulary")) as model,
        model.generator(keep_all_logits=keep_all_logits) as generator,
    ):
        tokens = list(generator.generate(prompt(40), max_tokens=1))
        assert 4 * generator.info.chunk_length << 20 <= model.device.max_binding_bytes
    assert tokens == Decoder(vocabulary=1 << 20).greedy(prompt(40), 1)


@pytest.mark.parametrize(
    ("fewer", "fits"), [(-256, True), (1136, True), (-5000, False), (50000, False)]
)
def test_a_tokenizer_fits_if_its_size_is_near(fewer, fits):
    library = _capi.library()
    options = _bindings.GeneratorOptions(tokenizer_size=(1 << 20) - fewer)
    with pteron.load(path("large vocabulary")) as model:
        create = functools.partial(
            _capi.create, library.pteron_generator_create, model._weights.handle, options
        )
        with (
            contextlib.nullcontext()
            if fits
            else pytest.raises(pteron.ArgumentError, match="tokenizer has")
        ):
            library.pteron_generator_release(create())


def test_a_file_with_no_usable_method():
    with (
        pteron.load(path("embedding alone")) as model,
        pytest.raises(pteron.UnsupportedError, match="no method forward, nor prefill and decode"),
    ):
        model.generator()


@functools.cache
def llama():
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1}
    config = transformers.LlamaConfig(
        **sizes, **heads, vocab_size=VOCABULARY, initializer_range=0.5
    )
    model = transformers.LlamaForCausalLM(config).eval().requires_grad_(False)
    model.generation_config.cache_implementation = "static"
    return model


def llama_greedy(history, count):
    tokens = list(history)
    for _ in range(count):
        logits = llama()(torch.tensor([tokens]), use_cache=False).logits
        tokens.append(int(logits[0, -1].argmax()))
    return tokens[len(history) :]


@pytest.mark.parametrize("exporter", ["pteron", "stock"])
def test_transformers_wrapper_needs_no_metadata(exporter):
    def write(folder):
        from executorch.exir import to_edge
        from transformers.integrations.executorch import TorchExportableModuleForDecoderOnlyLM

        wrapper = TorchExportableModuleForDecoderOnlyLM(llama(), 1, CONTEXT)
        ids, positions, length = torch.tensor([[1, 2, 3]]), torch.arange(3), Dim("length", max=16)
        if exporter == "pteron":
            # The outer module's forward drops the positions; its own export traces the inner.
            shapes = {1: length}, None, {0: length}
            pteron.export(wrapper.model, (ids, None, positions), folder / "model.pte", shapes)
            return
        shapes = {"input_ids": {1: length}, "cache_position": {0: length}}
        program = wrapper.export(input_ids=ids, cache_position=positions, dynamic_shapes=shapes)
        (folder / "model.pte").write_bytes(to_edge(program).to_executorch().buffer)

    file = cached_folder(f"wrapped-llama-{exporter}", write, origin=Decoder) / "model.pte"
    with pteron.load(file) as model, model.generator() as generator:
        assert generator.info == pteron.LanguageInfo(CONTEXT, 16, VOCABULARY, None, ())
        list(generator.generate(prompt(30), max_tokens=1))
        tokens = generator.generate(prompt(30)[:5], max_tokens=3, replace_history=True)
        assert (list(tokens), generator.report.reused_tokens) == (
            llama_greedy(prompt(30)[:5], 3),
            4,
        )
        generator.reset()
        check_histories(generator, llama_greedy)
