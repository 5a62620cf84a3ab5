"""How the benchmark reads llama.cpp's figures, and which it refuses, from a stand-in program."""

import dataclasses
import json
import sys

import pytest

import pteron
from test_bench import rows_of  # This puts the benchmark on the path.

# isort: split
from bench import benchmark, llama_cpp

GPU = pteron.Adapter("Card (rev 2)", "1.0", "Vulkan", "discrete", True, True, True, 2**31)
DEVICES = """Available devices:
  CUDA0: Card (rev 2) (8192 MiB, 8000 MiB free)
  Vulkan0: Card (2048 MiB, 2000 MiB free)
  Vulkan1: Card (rev 2) (8192 MiB, 8000 MiB free)
  BLAS: MKL (0 MiB, 0 MiB free)"""

# It reports what it was asked to run. The median rate of a test is the sum of its sizes.
STAND_IN = """
import json, sys, time

if sys.argv[1:] == ["--list-devices"]:
    print({devices!r})
    sys.exit()
options = dict(zip(sys.argv[1::2], sys.argv[2::2]))
assert options["-o"] == "json" and options["-fa"] == "1"
steps = int(options["-n"])
tests = [
    dict(
        build_commit="3c585b3",
        backends="CUDA,Vulkan,BLAS",
        devices=options["-dev"],
        n_gpu_layers=int(options["-ngl"]),
        n_prompt=prompt,
        n_gen=steps,
        n_depth=depth,
        samples_ts=[1, 1e6, prompt + steps + depth],
    )
    for prompt in map(int, options["-p"].split(","))
    for depth in map(int, options.get("-d", "0").split(","))
]
{fault}
print(json.dumps(tests))
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(devices=DEVICES, fault=""):
        program = tmp_path / "llama-bench"
        program.write_text(f"#!{sys.executable} -S{STAND_IN.format(devices=devices, fault=fault)}")
        program.chmod(0o755)

    return install


@pytest.fixture
def run(install, tmp_path, monkeypatch):
    """Times llama.cpp beside figures of Pteron's, and returns the JSON."""
    (tmp_path / llama_cpp.FOLDER).mkdir()

    def run(adapter=GPU, timeout=None, ours=()):
        monkeypatch.setattr(benchmark, "in_new_process", lambda *_, timeout: adapter)
        whole = benchmark.Benchmark(tmp_path, None, 0, timeout, tmp_path / "results.json")
        whole.results.generation += ours
        whole.time_llama_cpp()
        return json.loads(whole.output.read_text())

    return run


def test_the_medians_on_pterons_gpu_are_set_beside_pterons(install, run, capsys):
    @dataclasses.dataclass
    class Ours:
        precision: str
        decode_rates: dict
        prefill_rates: dict

    install()
    results = run(
        ours=[
            Ours("default", {128: 384, 1968: 508}, {512: 256, 437: 437}),
            Ours("half_precision", {128: 576, 1968: 1016}, {512: 1024, 437: 874}),
        ]
    )
    assert results["llama_cpp"] == {
        "commit": "3c585b3",
        "device": "Vulkan1",
        "decode_rates": {"128": 192, "1968": 2032},
        "prefill_rates": {"512": 512, "437": 437},
    }
    rows = rows_of(capsys.readouterr().out)
    assert rows["llama1b-vulkan"] == ["llama.cpp Vulkan", "default", "half_precision"]
    assert rows["Prefill of 512, tokens/s"] == ["512", "256 (0.50x)", "1,024 (2.00x)"]
    assert rows["Decode from 1,968, tokens/s"] == ["2,032", "508 (0.25x)", "1,016 (0.50x)"]


def test_without_the_program_the_peer_is_missing(run, capsys):
    results = run()
    assert results["left_out"] == {llama_cpp.NAME: "it needs llama-bench on PATH"}
    assert not results["failures"]
    assert "llama.cpp Vulkan is missing" in capsys.readouterr().out


def test_vulkan_on_a_software_adapter_gets_no_figure(install, run):
    install()
    results = run(dataclasses.replace(GPU, kind="software"))
    assert "not a GPU" in results["left_out"][llama_cpp.NAME]
    assert results["llama_cpp"] is None


@pytest.mark.parametrize(
    ("stand_in", "reason"),
    [
        ({"devices": "Available devices:\n  (none)"}, "no Vulkan device named Card"),
        ({"devices": DEVICES.replace("Vulkan1", "CUDA1")}, "no Vulkan device named Card"),
        ({"fault": "tests[-1]['backends'] = 'CPU'"}, "not run wholly on Vulkan1"),
        ({"fault": "tests[-1]['devices'] = 'CUDA0'"}, "not run wholly on Vulkan1"),
        ({"fault": "tests[-1]['n_gpu_layers'] = 0"}, "not run wholly on Vulkan1"),
        ({"fault": "del tests[-1]['devices']"}, "cannot be read"),
        ({"fault": "tests[-1]['samples_ts'] = []"}, "cannot be read"),
        ({"fault": "tests.pop()"}, "cannot be read"),
        ({"fault": "print('| model | t/s |')"}, "cannot be read"),
        ({"fault": "sys.exit('loading\\nout of memory')"}, "status 1: out of memory"),
    ],
)
def test_a_run_that_is_not_known_to_be_on_vulkan_gets_no_figure(install, run, stand_in, reason):
    install(**stand_in)
    results = run()
    assert reason in results["failures"][llama_cpp.NAME]
    assert results["llama_cpp"] is None


def test_a_program_that_hangs_is_given_up(install, run):
    install(fault="time.sleep(60)")
    assert "more than 0.3 s" in run(timeout=0.3)["failures"][llama_cpp.NAME]
