"""Lists what a built checkout offers to programs, one fact on a line.

python tests/released/interface.py CHECKOUT > tests/released/VERSION/interface.txt
"""

import ctypes
import dataclasses
import inspect
import re
import subprocess
import sys
from pathlib import Path

import make_bindings


def of_c(root):
    """Structs can grow at the end, so their sizes are left out."""
    headers = sorted((root / "include").glob("*.h"))
    exec(make_bindings.translate("".join(path.read_text() for path in headers)), names := {})
    for name, value in names.items():
        if name.endswith("_NAMES"):
            yield from (f"c {name} {number} {word}" for number, word in enumerate(value))
        for field, kind in getattr(value, "_fields_", ()):
            yield f"c {name}.{field} {getattr(value, field).offset} {ctypes.sizeof(kind)}"
    for name, types in names["SIGNATURES"].items():
        yield f"c {name} {' '.join(getattr(each, '__name__', 'void') for each in types)}"


def of_callable(name, function):
    yield f"python {name}"
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind == each.POSITIONAL_OR_KEYWORD and each.name != "self":
            yield f"python {name} {each.name} {place}"
        elif each.kind == each.KEYWORD_ONLY:
            yield f"python {name} {each.name}"


def of_python():
    import pteron
    import pteron.runtime

    for module in (pteron, pteron.lineage, pteron.runtime):
        for name in getattr(module, "__all__", ()):
            value, name = getattr(module, name), f"{module.__name__}.{name}"
            yield from of_callable(name, value) if inspect.isfunction(value) else [f"python {name}"]
            if dataclasses.is_dataclass(value):
                fields = (each.name for each in dataclasses.fields(value))
                yield from (f"python {name}.{field}" for field in fields if field[0] != "_")
            for member, held in vars(value).items() if inspect.isclass(value) else ():
                if member[0] != "_":
                    full = f"{name}.{member}"
                    yield from (
                        of_callable(full, held) if inspect.isfunction(held) else [f"python {full}"]
                    )


def of_command(root):
    def help_(*words):
        return subprocess.check_output([root / "build" / "pteron", *words, "--help"], text=True)

    for command in (
        "run",
        "generate",
        "inspect",
        "bench",
        "profile",
        "compare",
        "certify",
        "devices",
    ):
        options = re.findall(r"^ +(?:(-\w), )?(--[\w-]+)", help_(command), re.MULTILINE)
        yield from (f"pteron {command} {' '.join(option).strip()}" for option in options)


def of_javascript(root):
    for names in re.findall(r"\{(.*?)\}", (root / "web/src/index.ts").read_text(), re.DOTALL):
        yield from (f"js {name}" for name in re.findall(r"\w+", names) if name != "type")


def facts(root):
    return {*of_c(root), *of_python(), *of_command(root), *of_javascript(root)}


if __name__ == "__main__":
    print(*sorted(facts(Path(sys.argv[1]))), sep="\n")
