"""Skipping an output: what is granted, what a run then does, and how it fails closed."""

import gc
import hashlib
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional

import pteron
import tiny_llama
from harness import Case, assert_matches, exported
from programs import Counter, Decoder, Encoder, counter, several_methods
from test_language_operators import FourBitMatrix
from tolerances import assert_outputs

PROOFS = ("strict", "liveness")
FILL = np.float32(-7.5)


class Heads(Case):
    """`hidden` feeds both other outputs. `logits` alone needs the layer before its own."""

    HIDDEN, LOGITS, GATES = range(3)
    dynamic_shapes = ({0: Dim("rows", min=1, max=16)},)

    def __init__(self):
        super().__init__()
        self.first, self.last = FourBitMatrix(96, 64, 32), FourBitMatrix(40, 32, 32)
        self.middle = nn.Linear(96, 32)

    def examples(self):
        for rows in (16, 1, 5, 16):
            yield (torch.randn(rows, 64) / 20,)

    def forward(self, x):
        hidden = functional.linear(x, self.first())
        logits = functional.linear(self.middle(hidden), self.last())
        return {"hidden": hidden, "logits": logits, "gates": hidden.sigmoid()}


class Aliases(Case):
    """Outputs that are not values of their own."""

    def examples(self):
        yield (torch.randn(4, 6),)

    def forward(self, x):
        twice, base = x.sin(), x.cos()
        return {"twice": twice, "again": twice, "base": base, "view": base.view(6, 4), "input": x}


class Passing(Case):
    def examples(self):
        yield (torch.randn(4, 6),)

    def forward(self, x):
        return {"input": x, "product": x @ x.t()}


class LongChain(Case):
    """More dispatches than one submit takes, nearly all of them for the second output."""

    STEPS = 60

    def __init__(self):
        super().__init__()
        self.turn = nn.Parameter(torch.linalg.qr(torch.randn(8, 8)).Q.contiguous())

    def examples(self):
        yield (torch.randn(3, 8),)

    def forward(self, x):
        near = far = x @ self.turn
        for _ in range(self.STEPS):
            far = far @ self.turn
        return {"near": near, "far": far}


@pytest.fixture
def model(limits):
    with pteron.load(exported(Heads(), "vulkan")) as model:
        yield model


@pytest.fixture
def x():
    return Heads().inputs()[0][0]


def skipped(outputs):
    return [index for index, output in enumerate(outputs) if output is None]


def assert_same_bits(outputs, normal, but=None):
    assert skipped(outputs) == ([] if but is None else [but])
    for index, (got, want) in enumerate(zip(outputs, normal, strict=True)):
        if index != but:
            assert (got.shape, got.tobytes()) == (want.shape, want.tobytes()), f"output {index}"


def assert_fails_closed(model, certificate, case, word, **options):
    (inputs, *_) = case.inputs()
    with model.discarding(certificate):
        assert_outputs(model.run(*inputs, **options), case.expected(*inputs))
    assert not model.last_run.suppressed
    assert re.search(word, model.last_run.reason), model.last_run.reason


def edited(certificate, old, new):
    text, count = re.subn(old, new, str(certificate))
    assert count == 1, str(certificate)
    return pteron.Certificate.parse(text)


# What a run does


def test_nothing_is_skipped_by_default(model):
    model.certify(Heads.LOGITS)
    assert_matches(model, Heads())
    assert (model.last_run.suppressed, model.last_run.reason) == (False, "")


@pytest.mark.parametrize("proof", PROOFS)
@pytest.mark.parametrize("output", [Heads.LOGITS, Heads.GATES])
def test_other_outputs_keep_their_bits_at_every_shape(model, proof, output):
    certificate = model.certify(output, proof)
    assert (certificate.method, certificate.output) == ("forward", output)
    assert (certificate.proof, certificate.flaw) == (proof, None)
    for inputs in Heads().inputs():
        with model.discarding(certificate):
            outputs = model.run(*inputs)
        report = model.last_run
        assert (report.suppressed, report.reason) == (True, "")
        normal = model.run(*inputs)
        assert_outputs(normal, Heads().expected(*inputs))
        assert_same_bits(outputs, normal, but=output)
        assert report.bytes_read_back <= model.last_run.bytes_read_back - normal[output].nbytes


def test_strict_skips_one_operator_and_liveness_all_that_feeds_only_it(model, x):
    reports = []
    for certificate in (None, *(model.certify(Heads.LOGITS, proof) for proof in PROOFS)):
        with model.discarding(certificate):
            model.run(x)
        reports.append(model.last_run)
    normal, strict, liveness = reports
    assert normal.dispatches > strict.dispatches > liveness.dispatches > 0


def test_a_warm_run_that_skips_allocates_nothing(model, x):
    with model.discarding(model.certify(Heads.LOGITS)):
        model.run(x)
        model.run(x)
    assert (model.last_run.suppressed, model.last_run.allocations) == (True, 0)


@pytest.mark.parametrize("proof", PROOFS)
def test_the_callers_buffer_is_untouched_and_nothing_sticks(model, x, proof):
    first, second = np.full((2, 16, 40), FILL)
    with model.discarding(model.certify(Heads.LOGITS, proof)):
        assert skipped(model.run(x, out=[None, first, None])) == [Heads.LOGITS]
    outputs = model.run(-x, out=[None, second, None])
    assert outputs[Heads.LOGITS] is second
    assert_outputs(outputs, Heads().expected(-x))
    assert (model.last_run.suppressed, model.last_run.reason) == (False, "")
    assert (first == FILL).all()


def test_liveness_still_computes_an_output_that_others_read(model, x):
    normal = model.run(x)
    model.run(-x)  # A run that skipped too much would find these values.
    with model.discarding(model.certify(Heads.HIDDEN, "liveness")):
        assert_same_bits(model.run(x), normal, but=Heads.HIDDEN)


def test_a_run_with_nothing_left_submits_nothing(load):
    model = load(Encoder())
    with model.discarding(model.certify(0, "liveness")):
        assert model.run(*Encoder().inputs()[0]) == [None]
    report = model.last_run
    assert (report.dispatches, report.submits) == (0, 0)
    assert (report.readbacks, report.bytes_read_back) == (0, 0)
    assert_matches(model, Encoder())


def test_a_run_with_only_a_copy_left_submits_it(limits):
    (inputs,) = Passing().inputs()
    with pteron.load(exported(Passing())) as model:
        with model.discarding(model.certify(1, "liveness")):
            assert_same_bits(model.run(*inputs), [inputs[0].numpy(), None], but=1)
        assert model.last_run.submits == 1
        assert model.last_run.dispatches <= 1


def test_a_long_list_goes_in_chunks_and_none_is_empty():
    case = LongChain()
    (inputs,) = case.inputs()
    with pteron.load(exported(case)) as model:
        normal = model.run(*inputs)
        assert_outputs(normal, case.expected(*inputs))
        whole = model.last_run
        assert 1 < whole.submits < whole.dispatches / 4

        with model.discarding(model.certify(1, "liveness")):
            assert_same_bits(model.run(*inputs), normal, but=1)
        assert model.last_run.submits == 1
        assert model.last_run.dispatches <= whole.dispatches - case.STEPS

        with model.discarding(model.certify(0, "liveness")):
            assert_same_bits(model.run(*inputs), normal, but=0)
        assert model.last_run.submits == whole.submits


# State


def test_state_is_written_though_the_only_output_is_skipped(load):
    case = Counter()
    model = load(case)
    *earlier, last = case.inputs()
    with model.discarding(model.certify(0, "liveness")):
        for inputs in earlier:
            case.expected(*inputs)
            assert model.run(*inputs) == [None]
            assert model.last_run.dispatches > 0
            assert (model.last_run.readbacks, model.last_run.bytes_read_back) == (0, 0)
    assert_matches(model, case, [last])


@pytest.mark.parametrize("half_cache", [False, True])
def test_logits_after_discarded_chunks_keep_their_bits(limits, half_cache):
    history, position = tiny_llama.prompt(170), 0
    with pteron.load(tiny_llama.path(), half_cache=half_cache) as model, model.session() as normal:
        certificate = model.certify(0, "liveness")
        for count, is_kept in ((40, 0), (13, 0), (1, 0), (9, 1), (40, 0), (40, 0), (1, 1), (26, 1)):
            inputs = ([history[position : position + count]], [position])
            position += count
            with model.discarding(None if is_kept else certificate):
                assert_same_bits(model.run(*inputs), normal.run(*inputs), None if is_kept else 0)
            if not is_kept:
                # The head, and at least the last layer's attention and feed-forward products.
                assert model.last_run.dispatches <= normal.last_run.dispatches - 4


# Scopes


def test_an_inner_scope_replaces_the_outer_until_it_ends(model, x):
    with model.discarding(model.certify(Heads.LOGITS)):
        with model.discarding(model.certify(Heads.GATES)):
            assert skipped(model.run(x)) == [Heads.GATES]
        assert skipped(model.run(x)) == [Heads.LOGITS]
        with model.discarding(None):
            assert skipped(model.run(x)) == []
            assert model.last_run.reason == ""
        assert skipped(model.run(x)) == [Heads.LOGITS]
    assert skipped(model.run(x)) == []


def test_scopes_are_restored_after_exceptions(model, x):
    with model.discarding(model.certify(Heads.LOGITS)):
        with pytest.raises(KeyError), model.discarding(model.certify(Heads.GATES)):
            raise KeyError
        assert skipped(model.run(x)) == [Heads.LOGITS]
        with pytest.raises(pteron.ArgumentError), model.discarding(model.certify(Heads.GATES)):
            model.run(x[:, :3])
        assert skipped(model.run(x)) == [Heads.LOGITS]
    assert skipped(model.run(x)) == []


def test_other_threads_have_scopes_of_their_own(model, x):
    def run_in_scope():
        with model.discarding(model.certify(Heads.GATES)):
            return model.run(x)

    with model.discarding(model.certify(Heads.LOGITS)), ThreadPoolExecutor(1) as thread:
        assert skipped(thread.submit(model.run, x).result()) == []
        assert skipped(thread.submit(run_in_scope).result()) == [Heads.GATES]
        assert skipped(model.run(x)) == [Heads.LOGITS]


def test_sessions_share_certificates_but_not_scopes(model, x):
    certificate = model.certify(Heads.LOGITS)
    with model.discarding(certificate), model.session() as session:
        assert skipped(session.run(x)) == []
        model.close()
        with session.discarding(certificate):
            assert skipped(session.run(x)) == [Heads.LOGITS]


def test_only_a_certificate_opens_a_scope(model):
    with pytest.raises(pteron.ArgumentError, match="certify"), model.discarding(1):
        pass


# Refusals of `certify`


def test_strict_refuses_an_output_that_another_operator_reads(model):
    with pytest.raises(pteron.Error, match="read"):
        model.certify(Heads.HIDDEN)


def test_strict_refuses_portable_instructions(delegate):
    with pteron.load(exported(Encoder(), delegate)) as model:
        with pytest.raises(pteron.Error, match="delegate"):
            model.certify(0)
        assert model.certify(0, "liveness").output == 0


def test_strict_sees_the_instruction_that_writes_state_back():
    with pteron.load(exported(Counter(), "vulkan")) as model:
        assert model.methods["forward"].delegate_calls == 1
        with pytest.raises(pteron.Error, match="delegate"):
            model.certify(0)


def test_strict_keeps_state_that_a_blob_writes():
    case = Counter()
    first, second, _ = case.inputs()
    with pteron.load(counter("vulkan", alias_buffer_mutations=True)) as model:
        with model.discarding(model.certify(0)):
            assert model.run(*first) == [None]
        case.expected(*first)
        assert_matches(model, case, [second])


@pytest.mark.parametrize("output", range(5), ids=["twice", "again", "base", "view", "input"])
def test_strict_refuses_aliases(output):
    with pteron.load(exported(Aliases(), "vulkan")) as model:
        with pytest.raises(pteron.Error) as refusal:
            model.certify(output)
        assert "delegate call" not in str(refusal.value)
        assert_matches(model, Aliases())


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        ({"output": 3}, "output 3"),
        ({"output": 3, "proof": "liveness"}, "output 3"),
        ({"output": -1}, "-1"),
        ({"output": 2**64 + 1}, "output"),
        ({"output": 1, "proof": "trust"}, "trust"),
        ({"output": 1, "method": "backward"}, "backward"),
    ],
    ids=str,
)
def test_a_senseless_claim_is_refused(model, arguments, word):
    with pytest.raises(pteron.ArgumentError, match=word):
        model.certify(**arguments)


# Saved certificates, and failing closed


def test_a_saved_certificate_is_one_line_that_binds_the_file(model, x, tmp_path):
    contents = exported(Heads(), "vulkan").read_bytes()
    certificate = model.certify(Heads.LOGITS, "liveness")
    certificate.save(tmp_path / "logits.cert")
    assert (tmp_path / "logits.cert").read_text().splitlines() == [str(certificate)]
    assert hashlib.sha256(contents).hexdigest() in str(certificate)

    loaded = pteron.Certificate.load(tmp_path / "logits.cert")
    assert (str(loaded), repr(loaded)) == (str(certificate), repr(certificate))
    with pteron.load(contents) as again:
        for each in (loaded, certificate):
            with again.discarding(each):
                assert skipped(again.run(x)) == [Heads.LOGITS]


def test_a_certificate_outlives_its_model():
    contents = exported(Heads(), "vulkan").read_bytes()
    digest = hashlib.sha256(contents).hexdigest()
    certificate = pteron.load(bytearray(contents)).certify(Heads.LOGITS)
    gc.collect()
    assert digest in str(certificate)


def test_missing_files_are_named(model, tmp_path):
    with pytest.raises(pteron.FileError, match="absent"):
        pteron.Certificate.load(tmp_path / "absent")
    with pytest.raises(pteron.FileError, match="absent"):
        model.certify(Heads.LOGITS).save(tmp_path / "absent" / "logits.cert")


def test_a_certificate_for_other_bytes_gains_nothing(model):
    certificate = model.certify(Heads.LOGITS)
    with pteron.load(exported(Heads(), "vulkan").read_bytes() + b"\0") as other:
        for each in (certificate, pteron.Certificate.parse(str(certificate))):
            assert_fails_closed(other, each, Heads(), "file")


def test_a_certificate_for_another_method_gains_nothing(delegate):
    with pteron.load(several_methods(delegate)) as model:
        certificate = model.certify(0, "liveness", method="decode")
        assert_fails_closed(model, certificate, Encoder(), "method", method="encode")
        with model.discarding(certificate):
            assert skipped(model.run(*Decoder().inputs()[0], method="decode")) == [0]


EDITS = {
    "an output that is no leaf": (r"output=1", "output=0", "read"),
    "an output out of range": (r"output=1", "output=3", "output 3"),
    "an output that wraps to 1": (r"output=1", f"output={2**64 + 1}", "out of range"),
    "another method": (r"forward", "backward", "method"),
    "another hash": (r"[0-9a-f]{64}", "0" * 64, "file"),
}


@pytest.mark.parametrize(("old", "new", "word"), EDITS.values(), ids=EDITS)
def test_an_edited_certificate_is_proven_again(model, old, new, word):
    certificate = edited(model.certify(Heads.LOGITS), old, new)
    assert certificate.flaw is None
    assert_fails_closed(model, certificate, Heads(), word)


MALFORMATIONS = {
    "empty": (r"^.*$", ""),
    "cut short": (r"(?<=^.{50}).*$", ""),
    "not text": (r"^.{9}", "\0\x7fé"),
    "two lines": (r"^.*$", r"\g<0>\n\g<0>"),
    "later version": (r"^(\D*)1", r"\g<1>2"),
    "unknown proof": (r"strict", "trust"),
    "negative output": (r"output=1", "output=-1"),
    "short hash": (r"[0-9a-f]{64}", "0" * 63),
}


@pytest.mark.parametrize(("old", "new"), MALFORMATIONS.values(), ids=MALFORMATIONS)
def test_a_malformed_certificate_gains_nothing(model, old, new):
    certificate = edited(model.certify(Heads.LOGITS), old, new)
    assert certificate.flaw
    assert_fails_closed(model, certificate, Heads(), re.escape(certificate.flaw))


@pytest.mark.parametrize("start", [0, 100], ids=["same start", "within"])
def test_a_buffer_that_another_output_shares_gives_a_normal_run(model, x, start):
    rooms = np.full((2, 16 * 96), FILL)
    for room, certificate in zip(rooms, (None, model.certify(Heads.LOGITS)), strict=True):
        with model.discarding(certificate):
            assert skipped(model.run(x, out=[None, room[start : start + 640], room])) == []
    assert not model.last_run.suppressed
    assert "buffer" in model.last_run.reason
    np.testing.assert_array_equal(rooms[1], rooms[0])


def test_buffers_that_only_touch_are_not_shared(model, x):
    room = np.full(640 + 16 * 96, FILL)
    with model.discarding(model.certify(Heads.LOGITS)):
        assert skipped(model.run(x, out=[None, room[:640], room[640:]])) == [Heads.LOGITS]
    assert (room[:640] == FILL).all()


def test_a_reason_does_not_outlast_its_run(model, x):
    assert_fails_closed(model, pteron.Certificate.parse("nonsense"), Heads(), ".")
    model.run(x)
    assert model.last_run.reason == ""
