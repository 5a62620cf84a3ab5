"""Reads the importer's tables of operators. Run as a script, it rewrites docs/operators.md."""

import itertools
import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "operators.md"
MARKER = "<!-- `make format` writes the rest of this page from src/import. -->\n"

TABLE = re.compile(r"^const Operator (\w+)_OPERATORS\[\] = \{$(.*?)^\};", re.MULTILINE | re.DOTALL)
ROW = re.compile(r'\{"([^"]+)",')


def tables() -> dict[str, list[str]]:
    """The names in each table, such as "aten.add", under a title such as "Elementwise"."""
    sources = sorted((ROOT / "src" / "import").glob("*.c"))
    return {
        title.replace("_", " ").capitalize().replace("Xnnpack", "XNNPACK"): ROW.findall(rows)
        for source in sources
        for title, rows in TABLE.findall(source.read_text())
    }


def row_of(operator: str) -> str:
    """The row that serves an operator as a file spells it, "aten::add.out" or "aten.add.Tensor"."""
    return operator.rsplit(".", 1)[0].replace("::", ".")


def namespace(name: str) -> str:
    return name.rpartition(".")[0]


def section(title: str, names: list[str]) -> str:
    items = []
    for prefix, members in itertools.groupby(sorted(names, key=namespace), namespace):
        listed = ", ".join(f"`{name.rpartition('.')[2]}`" for name in members)
        item = f"- {prefix or 'no namespace'}: {listed}"
        items.append(textwrap.fill(item, 100, subsequent_indent="  "))
    return "\n".join(["", f"### {title}", "", *items, ""])


def page() -> str:
    """The page as it should be."""
    written = PAGE.read_text().partition(MARKER)[0]
    return written + MARKER + "".join(itertools.starmap(section, tables().items()))


if __name__ == "__main__":
    PAGE.write_text(page())
