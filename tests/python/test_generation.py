"""A whole language model: its logits, the generator's choices, and bad input."""

import collections
import math

import numpy as np
import pytest
import torch
from transformers import RepetitionPenaltyLogitsProcessor

import pteron
import tiny_llama
from harness import exported
from programs import Encoder
from tiny_llama import CHUNK, CONTEXT, STOP_TOKENS, VOCABULARY, greedy, prompt
from tolerances import assert_outputs

ENDLESS = {"ignore_stop_tokens": True}


@pytest.fixture(scope="module")
def model():
    with pteron.load(tiny_llama.path()) as model:
        yield model


@pytest.fixture
def generator(model):
    with model.generator() as generator:
        yield generator


def test_logits_match_pytorch_over_the_whole_context(limits):
    history, position = prompt(CONTEXT), 0
    with pteron.load(tiny_llama.path()) as model:
        assert model.methods["forward"].delegate_calls == 1
        for count in (40, 1, 1, 39, 40, 6, 1, 1, 2, 40, 40, 37, 7, 1, 1, 40, 2, 1):
            end = position + count
            outputs = model.run([history[position:end]], [position])
            assert_outputs(outputs, {f"logits at {end}": tiny_llama.logits(history[:end])})
            position = end
    assert position == CONTEXT


def test_a_tied_table_is_held_once(generator):
    list(generator.generate(prompt(3), max_tokens=1))
    matrices = [weight for weight in tiny_llama.weights().values() if weight.dim() == 2]
    packed = sum(matrix.numel() for matrix in matrices) // 2
    # The two readers of the table want its scales in different orders.
    table = VOCABULARY * tiny_llama.WIDTH
    scales = 4 * (2 * packed + table) // tiny_llama.GROUP_SIZE
    gains = 4 * tiny_llama.WIDTH * (2 * tiny_llama.LAYERS + 1)
    rotary_tables = 4 * CONTEXT * tiny_llama.HEAD_SIZE
    assert generator.report.weight_bytes < packed + scales + gains + rotary_tables + table // 2


def test_the_file_describes_the_model(generator):
    assert generator.info == pteron.LanguageInfo(
        CONTEXT, CHUNK, VOCABULARY, tiny_llama.BEGIN_TOKEN, STOP_TOKENS
    )


def test_the_example_refuses_another_family(tmp_path):
    source = tiny_llama.write_source(tmp_path / "source", model_type="gpt2")
    result = tiny_llama.run_example(source, tmp_path / "out")
    assert result.returncode == 1
    assert "its model_type is 'gpt2'" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("length", [1, 2, CHUNK, CHUNK + 1, 3 * CHUNK + 5, 250])
def test_greedy_tokens_are_pytorchs(limits, length):
    with pteron.load(tiny_llama.path()) as model, model.generator() as generator:
        tokens = generator.generate(prompt(length), max_tokens=12, **ENDLESS)
        assert list(tokens) == greedy(prompt(length), 12)
        report = generator.report
    assert (report.finish, report.stop_token) == ("max_tokens", None)
    assert (report.prompt_tokens, report.generated_tokens) == (length, 12)
    assert report.history_tokens == length + 12
    assert report.prefill_rate == length / report.prefill_seconds
    assert report.decode_rate == 11 / report.decode_seconds


@pytest.mark.parametrize("convert", [tuple, iter, np.array, np.uint8, torch.tensor])
def test_a_prompt_in_any_form(generator, convert):
    assert list(generator.generate(convert(prompt(5)), max_tokens=1)) == greedy(prompt(5), 1)


@pytest.mark.parametrize(
    "sampling",
    [
        {},
        {"temperature": 1, "top_k": 40, "top_p": 0.9, "min_p": 0.1},
        {"repetition_penalty": 2, "logit_bias": {3: 1}},
    ],
)
def test_a_step_reads_back_a_token_and_allocates_nothing(generator, sampling):
    tokens = generator.generate(prompt(110), max_tokens=30, **sampling, **ENDLESS)
    reports = [generator.report for _ in tokens]
    for report in reports[4:]:
        assert report.step_allocations == 0
        assert 0 < report.step_bytes_read_back < VOCABULARY


def test_unneeded_logits_are_skipped(model):
    dispatches = {}
    for keep in (False, True):
        with model.generator(keep_all_logits=keep) as generator:
            tokens = generator.generate(prompt(3 * CHUNK), max_tokens=4, **ENDLESS)
            assert list(tokens) == greedy(prompt(3 * CHUNK), 4)
            dispatches[keep] = generator.report.prefill_dispatches
    assert dispatches[False] < dispatches[True]


def test_a_half_cache_is_half_the_size_and_nearly_as_exact(generator):
    with pteron.load(tiny_llama.path(), half_cache=True) as model, model.generator() as half:
        (logits,) = model.run([prompt(CHUNK)], [0])
        expected = tiny_llama.logits(prompt(CHUNK)).numpy()
        assert 0 < np.abs(logits - expected).max() < 1e-2 * np.abs(expected).max()
        for each in (half, generator):
            assert list(each.generate(prompt(130), max_tokens=4, **ENDLESS)) == greedy(
                prompt(130), 4
            )
        assert half.report.cache_bytes < 0.6 * generator.report.cache_bytes


# The history


def test_a_prompt_continues_the_history(generator):
    history = []
    for turn, (length, count) in enumerate([(7, 3), (1, 1), (CHUNK, 1), (CHUNK + 9, 5), (2, 4)]):
        history += prompt(length, turn)
        tokens = list(generator.generate(prompt(length, turn), max_tokens=count, **ENDLESS))
        assert tokens == greedy(history, count)
        history += tokens
        assert generator.report.history_tokens == len(history)


def test_a_cache_goes_back_to_any_position_for_nothing(generator):
    history = []
    for kept, length in [(0, 30), (33, 2), (20, 5), (28, 0), (1, 1), (0, 2)]:
        history = history[:kept] + prompt(length, kept + length)
        tokens = list(generator.generate(history, max_tokens=3, replace_history=True, **ENDLESS))
        assert tokens == greedy(history, 3)
        taken = max(length, 1)
        report = generator.report
        assert (report.reused_tokens, report.prompt_tokens) == (len(history) - taken, taken)
        history += tokens


@pytest.mark.parametrize("taken", [0, 1, 3])
def test_an_unfinished_generation_ends_where_it_is(generator, taken):
    first = generator.generate(prompt(9), **ENDLESS)
    history = [*prompt(9), *(next(first) for _ in range(taken)), *prompt(4, 1)]
    assert generator.report.finish is None
    second = generator.generate(prompt(4, 1), max_tokens=6, **ENDLESS)
    assert list(first) == []
    assert list(second) == greedy(history, 6)


def test_reset_forgets_the_history(generator):
    unfinished = generator.generate(prompt(90, 1), **ENDLESS)
    next(unfinished)
    generator.reset()
    assert list(unfinished) == []
    assert generator.report.history_tokens == 0
    assert list(generator.generate(prompt(5), max_tokens=6, **ENDLESS)) == greedy(prompt(5), 6)


def test_generators_and_their_model_keep_separate_caches(model):
    with model.generator() as first, model.generator() as second:
        streams = [
            generator.generate(prompt(20, seed), max_tokens=6, **ENDLESS)
            for seed, generator in enumerate((first, second))
        ]
        model.run([prompt(30, 2)], [0])
        columns = list(zip(*zip(*streams, strict=True), strict=True))
    assert columns == [tuple(greedy(prompt(20, seed), 6)) for seed in range(2)]


def test_a_generator_outlives_its_model():
    with pteron.load(tiny_llama.path()) as model:
        generator = model.generator()
    with generator:
        tokens = generator.generate(prompt(5), **ENDLESS)
        assert [next(tokens)] == greedy(prompt(5), 1)
    with pytest.raises(pteron.ArgumentError, match="closed"):
        next(tokens)


# Endings


def prompt_that_stops():
    """One for which PyTorch's greedy tokens soon reach a stop token of the file's."""
    for seed in range(500):
        tokens = greedy(prompt(4, seed), 8, STOP_TOKENS)
        if len(tokens) > 2 and tokens[-1] in STOP_TOKENS:
            return prompt(4, seed), tokens
    raise AssertionError("no prompt reaches a stop token")


def test_a_stop_token_ends_generation_and_joins_the_history(generator):
    start, expected = prompt_that_stops()
    assert list(generator.generate(start)) == expected[:-1]
    report = generator.report
    assert (report.finish, report.stop_token) == ("stop_token", expected[-1])
    assert report.generated_tokens == len(expected)
    tokens = generator.generate([5], max_tokens=6, **ENDLESS)
    assert list(tokens) == greedy([*start, *expected, 5], 6)

    generator.reset()
    assert list(generator.generate(start, max_tokens=12, **ENDLESS)) == greedy(start, 12)


@pytest.mark.parametrize("place", [0, 3])
def test_the_caller_adds_stop_tokens(generator, place):
    stop = greedy(prompt(6), 4)[place]
    expected = greedy(prompt(6), 4, [stop])
    assert list(generator.generate(prompt(6), stop_tokens=[stop])) == expected[:-1]
    assert generator.report.stop_token == stop


@pytest.mark.parametrize("room", [1, 5])
def test_a_full_context_ends_generation_and_says_so(generator, room):
    start = prompt(CONTEXT - room)
    assert list(generator.generate(start, **ENDLESS)) == greedy(start, room)
    assert (generator.report.finish, generator.report.history_tokens) == ("context_full", CONTEXT)
    with pytest.raises(pteron.ArgumentError, match="context"):
        generator.generate([1])


# Sampling


def sample(generator, count, **sampling):
    generator.reset()
    return list(generator.generate(prompt(3), max_tokens=count, **sampling, **ENDLESS))


def test_a_seed_repeats(model, generator):
    tokens = sample(generator, 20, temperature=1.5, seed=7)
    with model.generator() as other:
        assert sample(other, 20, temperature=1.5, seed=7) == tokens
    assert sample(generator, 20, temperature=1.5, seed=7) == tokens
    for seed in (8, 7 + 2**32):
        assert sample(generator, 20, temperature=1.5, seed=seed) != tokens


def test_no_seed_is_a_new_one(generator):
    assert sample(generator, 20, temperature=1.5) != sample(generator, 20, temperature=1.5)


@pytest.mark.parametrize(
    "sampling",
    [
        {"temperature": 5, "top_k": 1},
        {"temperature": 5, "top_p": 1e-6},
        {"temperature": 5, "min_p": 1},
        {"temperature": 1e-6},
        {"temperature": 0, "top_k": 9, "top_p": 0.5},
    ],
    ids=str,
)
def test_sampling_from_one_token_is_greedy(generator, sampling):
    assert sample(generator, 10, seed=1, **sampling) == greedy(prompt(3), 10)


def adjusted(history, repetition_penalty=1.0, logit_bias=None):
    logits = tiny_llama.logits(history)
    for token, bias in (logit_bias or {}).items():
        logits[0, token] += bias
    return RepetitionPenaltyLogitsProcessor(repetition_penalty)(torch.tensor([history]), logits)[0]


def test_a_penalty_and_a_bias_are_transformers(generator):
    """The bias makes a token repeat until the penalty, which sees the newest token too, acts."""
    favoured = dict.fromkeys(range(4), 30.0) | {greedy(prompt(3), 1)[0]: -math.inf}
    history = []
    for adjustments in (
        {"logit_bias": favoured},
        {"logit_bias": {9: 30.0, 10: 30.0}, "repetition_penalty": 50.0},
        {"repetition_penalty": 0.3},
        {},
    ):
        history += prompt(3)
        for token in generator.generate(prompt(3), max_tokens=6, **adjustments, **ENDLESS):
            assert token == adjusted(history, **adjustments).argmax()
            history.append(token)


def test_only_a_choice_that_is_adjusted_pays_for_it(generator):
    def cost(**sampling):
        sample(generator, 3, **sampling)
        return generator.report.step_dispatches, generator.report.step_bytes_read_back

    dispatches, read = cost(repetition_penalty=1, min_p=0.5, logit_bias={})
    assert cost(repetition_penalty=2, logit_bias={1: 1}) > (dispatches, read) == cost()
    assert cost(repetition_penalty=2)[1] == read


def chances(history, temperature, top_k=VOCABULARY, top_p=1.0, min_p=0.0, **adjustments):
    values, ids = adjusted(history, **adjustments).double().topk(min(top_k, VOCABULARY))
    sorted_chances = (values / temperature).softmax(0)
    sorted_chances[sorted_chances.cumsum(0) - sorted_chances >= top_p] = 0
    sorted_chances[sorted_chances < min_p * sorted_chances[0]] = 0
    return torch.zeros(VOCABULARY).double().scatter(0, ids, sorted_chances / sorted_chances.sum())


def assert_drawn_from(tokens, distributions):
    """Pearson's test on each token's rank, with ranks pooled until 20 draws are expected."""
    rows = [distribution.sort(descending=True) for distribution in distributions]
    ranks = collections.Counter(
        row.indices.tolist().index(token) for token, row in zip(tokens, rows, strict=True)
    )
    assert all(d[token] > 0 for token, d in zip(tokens, distributions, strict=True))
    pools = [[0.0, 0]]
    for rank, expected in enumerate(sum(row.values for row in rows).tolist()):
        if pools[-1][0] >= 20 and len(tokens) - sum(pool[0] for pool in pools) >= 20:
            pools.append([0.0, 0])
        pools[-1][0] += expected
        pools[-1][1] += ranks[rank]
    assert len(pools) > 2
    statistic = sum((seen - expected) ** 2 / expected for expected, seen in pools)
    chance = torch.special.gammaincc(
        torch.tensor((len(pools) - 1) / 2), torch.tensor(statistic / 2)
    )
    assert chance > 1e-4, pools


SAMPLINGS = [
    {"temperature": 1},
    {"temperature": 0.5},
    {"temperature": 2.5, "top_k": 10**6},
    {"temperature": 2, "top_k": 5},
    {"temperature": 1.3, "top_p": 0.6},
    {"temperature": 3, "top_k": 12, "top_p": 0.7},
    {"temperature": 2, "min_p": 0.3, "repetition_penalty": 1.5, "logit_bias": {5: 4.0}},
]


@pytest.mark.parametrize("sampling", SAMPLINGS, ids=str)
def test_draws_follow_pytorchs_distribution(limits, sampling):
    tokens, distributions = [], []
    with pteron.load(tiny_llama.path()) as model, model.generator() as generator:
        for seed in range(4):
            drawn = sample(generator, 75, seed=seed, **sampling)
            tokens += drawn
            distributions += [chances(prompt(3) + drawn[:i], **sampling) for i in range(len(drawn))]
    assert_drawn_from(tokens, distributions)


def test_first_draws_of_neighbouring_seeds_are_independent(generator):
    tokens = [sample(generator, 1, temperature=1.5, seed=seed)[0] for seed in range(200)]
    assert_drawn_from(tokens, [chances(prompt(3), 1.5)] * len(tokens))


# Bad input

BAD_REQUESTS = {
    "empty prompt": ([], {}, "empty"),
    "prompt longer than the context": (prompt(CONTEXT + 1), {}, "context"),
    "prompt that leaves no room": (prompt(CONTEXT - 12), {}, "context"),
    "id past the vocabulary": ([*prompt(2 * CHUNK), VOCABULARY], {}, "vocabulary"),
    "negative id": ([3, -1], {}, "vocabulary"),
    "id past 32 bits": ([2**32 + 3], {}, "vocabulary"),
    "fractional id": ([1.5], {}, "token ids"),
    "batch": (np.ones((1, 3), int), {}, "flat list"),
    "bytes": (b"hello", {}, "token ids"),
    "text with no tokenizer": ("hello", {}, "tokenizer"),
    "negative temperature": ([3], {"temperature": -1}, "temperature"),
    "NaN temperature": ([3], {"temperature": math.nan}, "temperature"),
    "negative top_k": ([3], {"top_k": -1}, "top_k"),
    "top_p above 1": ([3], {"temperature": 1, "top_p": 1.5}, "top_p"),
    "min_p above 1": ([3], {"min_p": 2}, "min_p"),
    "penalty of 0": ([3], {"repetition_penalty": 0}, "repetition_penalty"),
    "NaN penalty": ([3], {"repetition_penalty": math.nan}, "repetition_penalty"),
    "bias past the vocabulary": ([3], {"logit_bias": {VOCABULARY: 1}}, "vocabulary"),
    "infinite bias": ([3], {"logit_bias": {3: math.inf}}, "bias"),
    "bias of a word": ([3], {"logit_bias": {"a": 1}}, "token ids"),
    "replacement that leaves no room": (prompt(CONTEXT), {"replace_history": True}, "context"),
    "no tokens": ([3], {"max_tokens": 0}, "max_tokens"),
    "negative seed": ([3], {"seed": -1}, "seed"),
    "stop token past the vocabulary": ([3], {"stop_tokens": [VOCABULARY]}, "vocabulary"),
    "misspelt option": ([3], {"temprature": 1}, "temprature"),
}


@pytest.mark.parametrize(("bad", "sampling", "word"), BAD_REQUESTS.values(), ids=BAD_REQUESTS)
def test_a_bad_request_changes_nothing(generator, bad, sampling, word):
    tokens = generator.generate(prompt(10), max_tokens=8, **ENDLESS)
    taken = [next(tokens), next(tokens)]
    before = generator.report
    with pytest.raises(pteron.ArgumentError, match=word):
        generator.generate(bad, **sampling)
    assert generator.report == before
    assert [*taken, *tokens] == greedy(prompt(10), 8)


BAD_RUNS = {
    "position past the cache": ([[1]], [CONTEXT]),
    "chunk that ends past the cache": ([prompt(8)], [CONTEXT - 7]),
    "negative position": ([prompt(8)], [-1]),
    "id past the vocabulary": ([[1, VOCABULARY]], [0]),
    "negative id": ([[-1, 1]], [0]),
    "too long a chunk": ([prompt(CHUNK + 1, 1)], [0]),
    "no tokens": (np.zeros((1, 0), int), [0]),
}


@pytest.mark.parametrize("inputs", BAD_RUNS.values(), ids=BAD_RUNS)
def test_a_bad_run_leaves_the_cache_as_it_was(model, inputs):
    history = prompt(CONTEXT)
    with model.session() as session:
        for position in range(0, CONTEXT, CHUNK):
            session.run([history[position : position + CHUNK]], [position])
        last_step = ([history[-1:]], [CONTEXT - 1])
        (before,) = session.run(*last_step)
        with pytest.raises(pteron.ArgumentError):
            session.run(*inputs)
        np.testing.assert_array_equal(session.run(*last_step)[0], before)


def test_a_position_past_the_context_is_named(model):
    with model.session() as session, pytest.raises(pteron.ArgumentError, match="room for 1 of 2"):
        session.run([[1, 2]], [CONTEXT - 1])


def test_only_a_language_model_generates():
    with pteron.load(exported(Encoder())) as model, pytest.raises(pteron.Error, match="language"):
        model.generator()
