"""Checks that each folder of C code includes only the folders that it may know about."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

_CORE = {"base", "format", "graph", "import", "passes", "gpu", "kernels", "plan"}

# What each folder of src/ may include, besides itself and the public headers.
MAY_INCLUDE: dict[str, set[str]] = {
    "base": set(),
    "format": {"base"},
    "graph": {"base"},
    "import": {"base", "format", "graph"},
    "passes": {"base", "graph"},
    "gpu": {"base"},
    "kernels": {"base", "graph", "gpu"},
    "plan": {"base", "graph", "gpu", "kernels"},
    "runtime": _CORE,
    "debug": _CORE | {"runtime"},
    "llm": _CORE | {"runtime"},
    "speech": _CORE | {"runtime", "llm"},
}
WEBGPU_HEADERS = {"webgpu.h", "wgpu.h"}

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)[>"]')


def fault_in_library(folder: str, source: Path, header: Path) -> str | None:
    target = header.parts[0]
    if target in MAY_INCLUDE and target != folder and target not in MAY_INCLUDE[folder]:
        return f"src/{folder} may not include src/{target}"
    if header.name in WEBGPU_HEADERS and folder != "gpu":
        return "only src/gpu may include WebGPU"
    if ".." in header.parts or (source.parent / header).exists():
        return 'name the header from src/, as in "base/arena.h"'
    return None


def fault_in_front_end(root: Path, source: Path, header: Path, quoted: bool) -> str | None:
    top = source.parent.name
    if top in ("tokenizer", "cli") and header.parts[0] == "base":
        return None
    places = (source.parent, root / "include")
    allowed = ".." not in header.parts and any((place / header).is_file() for place in places)
    internal = header.parts[0] in MAY_INCLUDE or header.name in WEBGPU_HEADERS
    if internal or (quoted and not allowed):
        return f"{top}/ may include only its own headers and those of include/"
    return None


def includes(source: Path) -> Iterator[tuple[int, Path, bool]]:
    """Each include's line number, its header, and whether that is in quotes."""
    for number, line in enumerate(source.read_text(encoding="utf-8").splitlines(), start=1):
        if match := INCLUDE.match(line):
            yield number, Path(match[2]), match[1] == '"'


def faults(root: Path) -> Iterator[str]:
    patterns = ("src/**/*.[ch]", "tokenizer/*.[ch]", "cli/*.[ch]", "backend/*.[ch]*")
    for source in sorted(source for pattern in patterns for source in root.glob(pattern)):
        name = source.relative_to(root)
        top, folder = name.parts[:2]
        if top == "src" and folder not in MAY_INCLUDE:
            yield f"{name}: its folder is not in the table of {Path(__file__).name}"
            continue
        for number, header, quoted in includes(source):
            if top == "src":
                fault = fault_in_library(folder, source, header)
            else:
                fault = fault_in_front_end(root, source, header, quoted)
            if fault:
                yield f"{name}:{number}: {header}: {fault}"


def main() -> None:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent
    if found := list(faults(root)):
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
