"""A forked child works, or is told to use spawn. It never hangs, not even as it exits."""

import subprocess
import sys

import numpy as np

import tiny_llama
from harness import exported
from programs import Encoder
from tolerances import assert_outputs

PRELUDE = """
import gc, os, signal, sys, threading
import numpy as np
import pteron

path, x = sys.argv[1], np.load(sys.argv[2])

def in_child(work):
    if (child := os.fork()) == 0:
        signal.alarm(30)
        work()
        sys.exit()  # With every finalizer and exit handler, which multiprocessing skips.
    assert os.waitpid(child, 0)[1] == 0

def assert_refused(*uses):
    for use in uses:
        try:
            use()
        except pteron.DeviceError as error:
            assert "spawn" in str(error)
        else:
            raise AssertionError("the child used the GPU")
"""


def run_script(script, path, x, folder):
    np.save(folder / "x.npy", x)
    command = [sys.executable, "-c", PRELUDE + script, path, "x.npy"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr


def assert_script_saves_outputs(script, folder):
    case = Encoder()
    [inputs] = case.inputs()
    run_script(script, exported(case), inputs[0], folder)
    assert_outputs(list(np.load(folder / "outputs.npz").values()), case.expected(*inputs))


def test_a_child_forked_before_any_use_of_the_gpu_works(tmp_path):
    script = """
pteron.Certificate.parse("This loads the library.")
in_child(lambda: np.savez("outputs", *pteron.load(path).run(x)))
"""
    assert_script_saves_outputs(script, tmp_path)


def test_a_later_child_is_refused_though_a_lost_thread_holds_the_lock(tmp_path):
    script = """
model, spare = pteron.load(path), [pteron.load(path)]
spare[0].run(x)
inside, may_leave = threading.Event(), threading.Event()

class SlowInput:
    def __array__(self, dtype=None, copy=None):
        inside.set()
        may_leave.wait()
        return x

def work():
    assert_refused(lambda: model.run(x), lambda: model.last_run, model.reset, model.session)
    assert_refused(lambda: model.transcribe(x), lambda: model.embed("Hi"))
    assert_refused(model.generator, pteron.devices, lambda: pteron.load(path))
    assert_refused(lambda: pteron.compare(path, (x,)), lambda: pteron.profile(path, (x,)))
    assert str(model.certify(0, "liveness")) and model.methods and model.device
    model.close()
    spare.clear()
    gc.collect()

thread = threading.Thread(target=model.run, args=(SlowInput(),), daemon=True)
thread.start()
inside.wait()
in_child(work)
may_leave.set()
np.savez("outputs", *model.run(x))
"""
    assert_script_saves_outputs(script, tmp_path)


def test_a_child_exits_with_its_own_status_and_output(tmp_path):
    """With so many threads, the child's C library frees stacks that Mesa's exit handler reads."""
    script = """
models = []
for choice in (None, 0, ""):
    models.append(pteron.load(path, device=choice))
    models[-1].run(x)
if (child := os.fork()) == 0:
    signal.alarm(30)
    sys.stdout = open("log", "w")
    print("unflushed")
    sys.exit(7)
assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
"""
    run_script(script, exported(Encoder()), Encoder().inputs()[0][0], tmp_path)
    assert (tmp_path / "log").read_text() == "unflushed\n"


def test_a_generation_stays_with_the_parent(tmp_path):
    script = """
generator = pteron.load(path).generator()
tokens = generator.generate(x, max_tokens=4, ignore_stop_tokens=True)
first = next(tokens)

def work():
    assert_refused(lambda: next(tokens), lambda: generator.generate(x), generator.reset)
    generator.close()

in_child(work)
np.save("tokens", [first, *tokens])
"""
    prompt = tiny_llama.prompt(3)
    run_script(script, tiny_llama.path(), prompt, tmp_path)
    assert np.load(tmp_path / "tokens.npy").tolist() == tiny_llama.greedy(prompt, 4)
