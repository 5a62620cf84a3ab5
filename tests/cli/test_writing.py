"""Writing a file loses nothing else."""

import subprocess

import pytest
from command import BUILD, FASHION, succeed

CERTIFY = ("certify", FASHION / "model.pte", "--output=0", "--proof=liveness")


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_redirected_stream_keeps_what_it_holds(stream, tmp_path):
    log = tmp_path / "log"
    log.write_text("before\n")
    with log.open("a") as file:
        command = [BUILD / "pteron", *CERTIFY, "-o", f"/dev/{stream}"]
        subprocess.run(command, check=True, **{stream: file})
    assert log.read_text().startswith(f"before\n{succeed(*CERTIFY)}")


def test_a_name_of_the_greatest_length(tmp_path):
    path = tmp_path / ("n" * 255)
    succeed(*CERTIFY, "-o", path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == succeed(*CERTIFY)


def test_a_file_with_the_temporary_name_is_left_alone(tmp_path):
    take_the_name = 'echo other > .pteron-$$-0 && exec "$@"'
    command = ["sh", "-c", take_the_name, "sh", BUILD / "pteron", *CERTIFY, "-o", "saved"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert {path.read_text() for path in tmp_path.iterdir()} == {"other\n", succeed(*CERTIFY)}
