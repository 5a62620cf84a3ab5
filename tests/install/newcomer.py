"""A machine without our set-up: its own folder, its own Python, and none of our variables."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = Path(sys.executable).parent
BASE_PYTHON = Path(sys.base_prefix, "bin", "python3")
OURS = ("PTERON_", "PYTHON", "CMAKE_", "LD_", "DYLD_", "VIRTUAL_ENV", "MAKE", "MFLAGS")


class Newcomer:
    def __init__(self, home: Path):
        self.home = home
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(OURS)}
        folders = os.environ["PATH"].split(os.pathsep)
        self.environment["PATH"] = os.pathsep.join(f for f in folders if Path(f) != TOOLS)
        self.environment["PTERON_CACHE"] = str(home / "cache")
        # The crates take minutes to compile, so all newcomers share the result.
        self.environment.setdefault("CARGO_TARGET_DIR", str(ROOT / ".tools" / "cargo"))
        self.example = shutil.copytree(ROOT / "examples" / "fashion", home / "fashion")
        self.bin = home / "venv" / "bin"
        self.run(BASE_PYTHON, "-m", "venv", "venv")

    def attempt(self, *command, **variables) -> subprocess.CompletedProcess[str]:
        environment = self.environment | {name: str(value) for name, value in variables.items()}
        return subprocess.run(
            list(map(str, command)), cwd=self.home, env=environment, capture_output=True, text=True
        )

    def run(self, *command, **variables) -> str:
        done = self.attempt(*command, **variables)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def pip_install(self, *arguments):
        self.run(self.bin / "pip", "install", "--no-cache-dir", *arguments)

    def clone(self) -> Path:
        """A repository with one commit: the checkout as it stands, less what git ignores."""
        clone = self.home / "clone"
        listed = self.run("git", "-C", ROOT, "ls-files", "-z", "-co", "--exclude-standard")
        for name in listed.split("\0"):
            if (ROOT / name).is_file():
                (clone / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, clone / name)
        git = ("git", "-C", clone, "-c", "user.name=Test", "-c", "user.email=test@example.com")
        self.run(*git, "init")
        self.run(*git, "add", "--all")
        self.run(*git, "commit", "--message", "Everything")
        return clone

    def cmake_install(self, *options) -> Path:
        """Returns the prefix, which has been moved since, and whose source and build are gone."""
        clone, cmake = self.clone(), TOOLS / "cmake"
        self.run(cmake, "-S", clone, "-B", "build", *options)
        self.run(cmake, "--build", "build", "--parallel", os.cpu_count())
        self.run(cmake, "--install", "build", "--prefix", self.home / "first")
        shutil.rmtree(clone)
        shutil.rmtree(self.home / "build")
        return (self.home / "first").rename(self.home / "prefix")
