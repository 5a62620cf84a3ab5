"""Runs the built command."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PTERON_BUILD", ROOT / "build"))
FASHION = ROOT / "examples" / "fashion"

NO_ADAPTER = {"VK_DRIVER_FILES": "/no/driver.json", "VK_ICD_FILENAMES": "/no/driver.json"}


def invoke(
    *arguments: object,
    env: dict[str, str] | None = None,
    program: Path = BUILD / "pteron",
    stdin: bytes = b"",
) -> subprocess.CompletedProcess[str]:
    """Decodes strictly and leaves line ends alone, so that stray bytes show."""
    done = subprocess.run(
        [program, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        input=stdin,
        capture_output=True,
        timeout=300,
    )
    return subprocess.CompletedProcess(
        done.args, done.returncode, done.stdout.decode(), done.stderr.decode()
    )


def succeed(*arguments: object, **how: Any) -> str:
    done = invoke(*arguments, **how)
    assert done.returncode == 0, done.stderr
    return done.stdout


def report(*arguments: object, **how: Any) -> Any:
    def reject(constant: str) -> None:
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(succeed(*arguments, "--json", **how), parse_constant=reject)


def refuse(*arguments: object, status: int = 1, **how: Any) -> str:
    """Returns the one line that says why."""
    done = invoke(*arguments, **how)
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    [line] = [line for line in own_lines(done.stderr) if "using a software adapter" not in line]
    return line


def own_lines(stderr: str) -> list[str]:
    """Drivers write to stderr too."""
    return [line for line in stderr.split("\n") if line.startswith("pteron: ")]


def compile_c(output: Path, *sources: Path | str) -> Path:
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", "-D_XOPEN_SOURCE=700"]
    includes = [f"-I{ROOT / 'include'}"]
    libraries = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lpteron", "-lm"]
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, *flags, *includes, *sources, *libraries, "-o", output], check=True)
    return output
