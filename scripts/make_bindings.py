"""Declares the public headers to ctypes. The build runs it, to make pteron/_bindings.py.

python make_bindings.py OUTPUT.py HEADER...
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pycparser import CParser, c_ast

SCALARS = {
    **{name: f"c.c_{name}" for name in ("bool", "char", "double", "float", "size_t")},
    **{f"{name}_t": f"c.c_{name}" for name in ("int32", "int64", "uint32", "uint64")},
}
PREAMBLE = '''"""Made from include/ by scripts/make_bindings.py. Edits are lost."""

import ctypes as c
from typing import Any


class Options(c.Structure):
    def __init__(self, **fields: Any) -> None:
        super().__init__(size=c.sizeof(self), **fields)
'''


class Bindings:
    def __init__(self) -> None:
        self.types = SCALARS | {"void": "None"}
        """An opaque struct is "None" too."""
        self.definitions: list[str] = []
        self.signatures: list[str] = []

    def add(self, declaration: Any) -> None:
        name, declared = declaration.name, declaration.type
        if isinstance(declared, c_ast.FuncDecl):
            self.signatures.append(f'    "{name}": ({", ".join(self.signature(declared))},),')
        elif isinstance(declared.type, c_ast.Enum):
            self.add_enum(name, [member.name for member in declared.type.values.enumerators])
        elif isinstance(declared.type, c_ast.Struct):
            self.add_struct(name, declared.type.decls)

    def add_enum(self, name: str, members: list[str]) -> None:
        """As a tuple of its members' own words, since each enum counts from 0."""
        self.types[name] = "c.c_int"
        parts = [member.lower().split("_") for member in members]
        shared = next(i for i, column in enumerate(zip(*parts, strict=False)) if len({*column}) > 1)
        words = tuple("_".join(each[shared:]) for each in parts)
        constant = f"{name.removeprefix('pteron_').upper()}_NAMES"
        self.definitions.append(f"{constant}: tuple[str, ...] = {words}")

    def add_struct(self, name: str, fields: list[Any] | None) -> None:
        title = name.removeprefix("pteron_").title().replace("_", "")
        self.types[name] = title if fields else "None"
        if not fields:
            return
        base = "Options" if name.endswith("_options") else "c.Structure"
        pairs = "".join(f'        ("{each.name}", {self.field(each)}),\n' for each in fields)
        self.definitions.append(f"\nclass {title}({base}):\n    _fields_ = (\n{pairs}    )\n")

    def field(self, field: Any) -> str:
        """Bytes that come with a size must not be read as far as a zero."""
        is_bytes = field.name == "bytes" and isinstance(field.type, c_ast.PtrDecl)
        return "c.POINTER(c.c_char)" if is_bytes else self.spell(field.type)

    def signature(self, function: Any) -> Iterator[str]:
        """The result, then the parameters."""
        parameters = [each for each in function.args.params if each.name]
        result = self.spell(function.type)
        has_size = any(each.name == "out_size" for each in parameters)
        yield "c.POINTER(c.c_char)" if has_size and result == "c.c_char_p" else result
        yield from (self.spell(each.type) for each in parameters)

    def spell(self, type_: Any) -> str:
        if isinstance(type_, c_ast.FuncDecl):
            return "None"
        if isinstance(type_, c_ast.ArrayDecl):
            return f"{self.spell(type_.type)} * {type_.dim.value}"
        if isinstance(type_, c_ast.PtrDecl):
            target = self.spell(type_.type)
            plain = {"None": "c.c_void_p", "c.c_char": "c.c_char_p"}
            return plain.get(target, f"c.POINTER({target})")
        return self.types[type_.type.names[0]]


def translate(source: str) -> str:
    numbers = dict(re.findall(r"^#define PTERON_(\w+) (\d+)$", source, re.MULTILINE))
    # pycparser takes C as the preprocessor leaves it.
    source = re.sub(r"(?ms)/\*.*?\*/|^#ifdef __cplusplus.*?^#endif|^#.*?$|PTERON_API", "", source)
    source = re.sub(r"PTERON_(\w+)", lambda match: numbers.get(match[1], match[0]), source)
    standard = "".join(f"typedef int {name};" for name in SCALARS if name.endswith(("_t", "bool")))

    bindings = Bindings()
    for declaration in CParser().parse(standard + source).ext:
        bindings.add(declaration)
    return "\n".join(
        [
            PREAMBLE,
            *(f"{name} = {number}" for name, number in numbers.items()),
            *bindings.definitions,
            "SIGNATURES: dict[str, tuple[Any, ...]] = {",
            *bindings.signatures,
            "}\n",
        ]
    )


if __name__ == "__main__":
    output, *headers = map(Path, sys.argv[1:])
    output.write_text(translate("".join(path.read_text(encoding="utf-8") for path in headers)))
