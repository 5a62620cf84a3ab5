import os
import pty
import re
import subprocess

import pytest
from command import BUILD, FASHION, ROOT, compile_c, invoke, refuse, succeed

COMMANDS = ["run", "generate", "inspect", "bench", "profile", "compare", "certify", "devices"]


def test_help_lists_every_command():
    listed = re.findall(r"^  ([a-z]+) ", succeed("--help"), re.MULTILINE)
    assert listed == [*COMMANDS, "convert", "transcribe", "embed", "serve"]


def test_no_arguments_is_wrong_usage():
    done = invoke()
    assert (done.returncode, done.stdout, done.stderr) == (2, "", succeed("--help"))


def test_version_is_the_headers():
    [version] = re.findall(r'PTERON_VERSION "(.*)"', (ROOT / "include/pteron.h").read_text())
    assert succeed("--version") == f"pteron {version}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_help_fits_a_terminal_and_agrees_with_the_manual(command):
    text = succeed(command, "--help")
    assert text.startswith(f"Usage: pteron {command} ")
    assert max(map(len, text.splitlines())) <= 80
    manual = (ROOT / "docs/cli.md").read_text()
    assert [flag for flag in re.findall(r"--[a-z-]+", text) if flag not in manual] == []


@pytest.mark.parametrize("command", COMMANDS[:-1])
def test_a_missing_model_fails(command, tmp_path):
    needed = {
        "generate": ["--tokenizer", "tokenizer.json", "--prompt", "a"],
        "certify": ["--output", "0", "-o", tmp_path / "certificate"],
    }
    assert "cannot read" in refuse(command, tmp_path / "absent.pte", *needed.get(command, []))


def test_each_command_gives_only_its_own_default_of_runs():
    assert "3 seconds" in succeed("bench", "--help")
    assert "3 seconds" not in succeed("profile", "--help")


@pytest.mark.parametrize("command", ["run", "bench", "profile", "compare"])
@pytest.mark.parametrize(
    "flag", ["--resize=8", "--crop=8", "--filter=bicubic", "--mean=1", "--std=1"]
)
def test_an_option_for_pictures_needs_a_picture(command, flag):
    line = refuse(command, FASHION / "model.pte", "-i", FASHION / "ankle_boot.npy", flag, status=2)
    assert f"{flag.partition('=')[0]} is for pictures" in line


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("walk", "'walk' is not a command"),
        ("run", "needs a .pte file"),
        ("inspect --json", "needs a .pte file"),
        ("run a.pte b.pte", "unexpected argument 'b.pte'"),
        ("run a.pte -- b.pte", "unexpected argument 'b.pte'"),
        ("devices a.pte", "unexpected argument 'a.pte'"),
        ("run a.pte --fast", "'--fast' is not an option of run"),
        ("run a.pte -xi 1", "'-x' is not an option of run"),
        ("run a.pte --json=yes", "'--json=yes' is not an option"),
        ("inspect a.pte -i 1", "'-i' is not an option of inspect"),
        ("run a.pte -i", "-i needs a value"),
        ("run a.pte --labels", "--labels needs a value"),
        ("run a.pte --output=", "--output takes a folder"),
        ("run a.pte --top 0", "--top takes"),
        ("run a.pte --top 3x", "--top takes"),
        ("run a.pte --resize 0", "--resize takes"),
        ("run a.pte --resize 99999999999999999999", "--resize takes"),
        ("run a.pte --crop 8x", "--crop takes"),
        ("run a.pte --crop 8x8x8", "--crop takes"),
        ("run a.pte --filter nearest", "bilinear or bicubic"),
        ("run a.pte --mean 1,,2", "--mean takes"),
        ("run a.pte --mean 1,2,3,4,5", "--mean takes"),
        ("run a.pte --mean nan", "--mean takes"),
        ("run a.pte --std 1,0,1", "--std takes"),
        ("run a.pte --top 3", "add --labels"),
        ("bench a.pte --mean 0.5", "--mean is for pictures"),
        ("compare a.pte --reference r --crop 8", "--crop is for pictures"),
        ("compare a.pte --tolerance 0", "--tolerance takes"),
        ("run a.pte --discard=", "--discard takes a file"),
        ("certify a.pte -o a.cert", "certify needs --output N"),
        ("certify a.pte --output -1", "--output takes a whole number"),
        ("certify a.pte --output 0 --proof trust", "strict or liveness"),
        ("generate a.pte --prompt a", "generate needs --tokenizer PATH"),
        ("generate a.pte --tokenizer t", "needs --prompt TEXT or --chat"),
        ("generate a.pte --tokenizer t --prompt a --system b", "add --chat"),
        ("generate a.pte --max-tokens 0", "--max-tokens takes"),
        ("generate a.pte --temperature -1", "--temperature takes"),
        ("generate a.pte --temperature nan", "--temperature takes"),
        ("generate a.pte --temperature inf", "--temperature takes"),
        ("generate a.pte --top-k 1.5", "--top-k takes"),
        ("generate a.pte --top-p 0", "--top-p takes"),
        ("generate a.pte --top-p 1.1", "--top-p takes"),
        ("generate a.pte --seed -1", "--seed takes"),
        ("generate a.pte --seed 18446744073709551616", "--seed takes"),
        ("bench a.pte --runs 0", "--runs takes"),
        ("bench a.pte --warmup -1", "--warmup takes"),
    ],
)
def test_wrong_usage(line, cause):
    assert cause in refuse(*line.split(), status=2)


def test_messages_escape_control_characters():
    assert r"'a\x1b[2J\nb\u009b\u202eé'" in refuse("a\x1b[2J\nb\x9b\u202eé", status=2)


@pytest.mark.parametrize("stray", [b"\xff", b"\xc0\x9b", b"\xed\xa0\x80", b"\xe2\x82"])
def test_messages_escape_bytes_that_are_not_utf8(stray):
    escaped = "".join(f"\\x{byte:02x}" for byte in stray)
    assert f"'{escaped}'" in refuse(os.fsdecode(stray), status=2)


def test_results_that_cannot_be_written_are_a_failure():
    with (ROOT / "Makefile").open("rb") as read_only:
        done = subprocess.run(
            [BUILD / "pteron", "--help"], stdout=read_only, stderr=subprocess.PIPE
        )
    assert done.returncode == 1
    assert b"cannot write the results" in done.stderr


def test_progress_shows_only_on_a_terminal_and_only_when_slow(tmp_path):
    sources = [ROOT / "tests/cli/slow_load.c", ROOT / "cli/progress.c"]
    program = compile_c(tmp_path / "slow_load", *sources, f"-I{ROOT / 'src'}")
    assert invoke(program=program).stderr == "done"

    screen, terminal = pty.openpty()
    subprocess.run([program], stderr=terminal, check=True)
    shown = b""
    while not shown.endswith(b"done"):
        shown += os.read(screen, 1024)
    os.close(screen)
    os.close(terminal)
    assert shown == b"\rLoading [" + b"#" * 15 + b" " * 15 + b"]  50%\r\x1b[Kdone"
