"""Generation with models whose state forgives no repeated token, or whose steps fail."""

import functools

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import pteron
from harness import cached_folder

VOCABULARY, WIDTH, CHUNK = 24, 16, 4


class ShortConvolution(nn.Module):
    """LFM2's gated convolution, which keeps its last inputs. A running sum keeps all the rest."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embed, self.project = nn.Embedding(VOCABULARY, WIDTH), nn.Linear(WIDTH, 3 * WIDTH)
        self.conv, self.head = (
            nn.Conv1d(WIDTH, WIDTH, 3, groups=WIDTH),
            nn.Linear(WIDTH, VOCABULARY),
        )
        self.last, self.total = (
            nn.Buffer(torch.zeros(1, WIDTH, 2)),
            nn.Buffer(torch.zeros(1, WIDTH)),
        )

    def forward(self, tokens, position):
        before, after, x = self.project(self.embed(tokens)).transpose(1, 2).chunk(3, 1)
        window = torch.cat([self.last, before * x], 2)
        self.last.copy_(window[:, :, -2:])
        self.total.add_(x.sum(2))
        return self.head((after * self.conv(window))[:, :, -1] + self.total.sin())


class Successor(nn.Module):
    """Counts up from the last token. Token 10 gives NaN, and 15 indexes past a table."""

    def __init__(self):
        super().__init__()
        self.seen = nn.Buffer(torch.zeros(1))

    def forward(self, tokens, position):
        self.seen.add_(torch.ones(VOCABULARY)[torch.where(tokens == 15, 99, tokens)].sum())
        last = tokens[:, -1:]
        logits = -(torch.arange(VOCABULARY) - last - 1).abs() * 100.0
        spoiled = (last == 10) & (torch.arange(VOCABULARY) == 3)
        return torch.where(spoiled, torch.nan, logits) + 0 * self.seen


class HostReader(Successor):
    def forward(self, tokens, position):
        self.seen.add_(1)
        following = torch.full((1,), tokens[0, 0].item() + 1)
        return F.one_hot(following, VOCABULARY) + 0 * self.seen


class Coin(Successor):
    def forward(self, tokens, position):
        return torch.tensor([[0.5, 0.25, 0.25]]).log() + 0 * self.seen.add_(1)


@functools.cache
def path(kind, chunk=CHUNK):
    def write(folder):
        from executorch.exir import to_edge

        example = torch.ones(1, chunk, dtype=torch.long), torch.zeros(1, dtype=torch.long)
        shapes = ({1: Dim.DYNAMIC(max=chunk)}, None) if chunk > 1 else None
        metadata = {"get_max_context_len": torch.tensor(999), "get_eos_ids": torch.tensor([22, 23])}
        edge = to_edge(
            torch.export.export(kind().requires_grad_(False), example, dynamic_shapes=shapes),
            constant_methods=metadata,
        )
        (folder / "model.pte").write_bytes(edge.to_executorch().buffer)

    return cached_folder(kind.__name__, write, origin=kind) / "model.pte"


def generator(kind, chunk=CHUNK):
    with pteron.load(path(kind, chunk)) as model:
        return model.generator()


@torch.no_grad()
def greedy(history, count):
    tokens = list(history)
    for _ in range(count):
        tokens.append(int(ShortConvolution()(torch.tensor([tokens]), None).argmax()))
    return tokens[len(history) :]


@pytest.mark.parametrize("length", [1, 2, 5])
def test_each_way_to_end_a_turn_leaves_pytorchs_state(length):
    history = []
    with generator(ShortConvolution) as g:
        for ending in ("stop token", "early exit", "max tokens", "unread", "max tokens"):
            prompt = [1, 5, 2, 7, 3, 4][: length + 1]
            history += prompt
            expected = greedy(history, length + 3 * (ending == "max tokens"))
            if ending == "stop token":
                stops = {expected[-1], *g.info.stop_tokens}
                expected = expected[: 1 + min(map(expected.index, stops & set(expected)))]
                assert list(g.generate(prompt, stop_tokens=stops)) == expected[:-1]
            elif ending == "max tokens":
                limit = {"max_tokens": len(expected), "ignore_stop_tokens": True}
                assert list(g.generate(prompt, **limit)) == expected
            else:
                expected = expected * (ending == "early exit")
                tokens = g.generate(prompt, ignore_stop_tokens=True)
                assert [next(tokens) for _ in expected] == expected
            history += expected
            assert g.report.history_tokens == len(history)


def test_a_replaced_history_starts_from_the_checkpoint_or_afresh():
    history = [*range(20)]
    with generator(ShortConvolution) as g:
        # The checkpoint lies eight tokens before the end of the prompt.
        for kept, more, reused in [(20, 0, 0), (23, 9, 23), (28, 2, 24), (30, 0, 24), (23, 1, 0)]:
            history = history[:kept] + [21] * more
            options = {"max_tokens": 3, "ignore_stop_tokens": True, "replace_history": True}
            tokens = list(g.generate(history, **options))
            assert (tokens, g.report.reused_tokens) == (greedy(history, 3), reused)
            history += tokens


def test_metadata_can_be_tensors():
    with generator(Successor) as g:
        assert (g.info.context_length, g.info.stop_tokens) == (999, (22, 23))
        assert list(g.generate([19])) == [20, 21]


@pytest.mark.parametrize(
    "sampling", [{}, {"temperature": 1}, {"temperature": 1, "top_k": 2, "top_p": 0.9}]
)
@pytest.mark.parametrize(
    ("bad", "message"), [(10, "logits hold NaN"), (15, "index is out of range")]
)
def test_a_failed_step_ends_generation_after_the_last_good_token(bad, message, sampling):
    with generator(Successor) as g:
        tokens = g.generate([bad - 3], **sampling)
        assert [next(tokens) for _ in range(3)] == [bad - 2, bad - 1, bad]
        with pytest.raises(pteron.Error, match=message):
            next(tokens)
        assert (g.report.finish, list(tokens)) == ("cancelled", [])
        g.reset()
        assert list(g.generate([1], max_tokens=2, **sampling)) == [2, 3]


def test_a_fault_in_an_early_chunk_fails_that_prompt_alone():
    with generator(Successor) as g:
        assert list(g.generate([1], max_tokens=2)) == [2, 3]
        with pytest.raises(pteron.Error, match="index is out of range"):
            list(g.generate([15, *[1] * 3 * CHUNK]))
        assert g.report.history_tokens == 3
        assert list(g.generate([5], max_tokens=2)) == [6, 7]


def test_a_model_can_read_its_token_on_the_host():
    with generator(HostReader, chunk=1) as g:
        assert list(g.generate([3], max_tokens=4)) == [4, 5, 6, 7]


def test_token_0_gets_its_chance():
    with generator(Coin, chunk=1) as g:
        tokens = list(g.generate([1], max_tokens=600, temperature=1, seed=1))
    assert 240 < tokens.count(0) < 360
