"""Plain data survives `copy` and `pickle`. What lives on the GPU refuses, and says what to do."""

import copy
import pickle

import pytest

import pteron
import tiny_llama
from harness import assert_matches, exported
from programs import Encoder
from pteron.runtime import Runtime
from traced import traced_net

COPIERS = {
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "pickle": lambda original: pickle.loads(pickle.dumps(original)),
}


@pytest.fixture(params=COPIERS)
def copied(request):
    return COPIERS[request.param]


@pytest.fixture(scope="module")
def language_model():
    with pteron.load(tiny_llama.path()) as model:
        yield model


def assert_refused(copied, original, fix):
    with pytest.raises(pteron.CopyError, match=f"cannot be copied or pickled; .*{fix}"):
        copied(original)


def test_a_model_points_to_its_sessions_and_stays_usable(copied):
    case = Encoder()
    with pteron.load(exported(case)) as model:
        assert_refused(copied, model, r"model\.session\(\)")
        assert_matches(model, case)


def test_a_generation_is_not_shared_with_a_copy(copied, language_model):
    prompt = tiny_llama.prompt(3)
    with language_model.generator() as generator:
        tokens = generator.generate(prompt, max_tokens=4, ignore_stop_tokens=True)
        assert_refused(copied, generator, r"model\.generator\(\)")
        assert_refused(copied, tokens, r"list\(\)")
        assert list(tokens) == tiny_llama.greedy(prompt, 4)
        assert copied((generator.info, generator.report)) == (generator.info, generator.report)


def test_a_chat_and_its_reply_refuse(copied, language_model):
    with language_model.chat(tiny_llama.path().with_name("tokenizer.json")) as chat:
        assert_refused(copied, chat, r"model\.chat\(\)")
        assert_refused(copied, chat.reply("Hello"), r"list\(\)")


def test_the_runtimes_objects(copied):
    program = copied(Runtime.get()).load_program(exported(Encoder()))
    method = program.load_method("forward")
    assert_refused(copied, program, "load_program")
    assert_refused(copied, method, "load the program again")
    assert repr(copied(method.metadata)) == repr(method.metadata)


def test_descriptions_are_plain_data(copied):
    with pteron.load(exported(Encoder())) as model:
        model.run(*Encoder().inputs()[0])
        for data in (model.methods, model.device, model.last_run):
            assert copied(data) == data


def test_an_error_keeps_its_class_and_message(copied):
    for kind in (pteron.Error, *pteron.Error.__subclasses__()):
        twin = copied(kind("a cause; a fix"))
        assert (type(twin), str(twin)) == (kind, "a cause; a fix")


def test_a_certificate_outlives_its_original(copied):
    case = Encoder()
    with pteron.load(exported(case)) as model:
        twin = copied(model.certify(0, "liveness"))
        with model.discarding(twin):
            assert model.run(*case.inputs()[0])[0] is None
    assert copied(pteron.Certificate.parse("nonsense")).flaw.endswith("not one of Pteron's")


def test_reports_can_still_be_saved(copied, tmp_path):
    net = traced_net()
    ancestry = pteron.lineage.trace(net.path)
    assert copied(ancestry) == ancestry
    comparison = pteron.compare(net.path, net.args, reference=net.exported)
    for report in (comparison, pteron.profile(net.path, net.args, runs=1)):
        twin = copied(report)
        assert twin == report
        page = twin.save_html(tmp_path / "twin.html").read_bytes()
        assert page == report.save_html(tmp_path / "report.html").read_bytes()
