"""Times whole models on Pteron, and manages the zoo that holds them.

    python -m bench                                     time every batch-1 export, and the Llama
    python -m bench --llama                             time the Llama alone
    python -m bench -m resnet50 vit_b_16 -f vulkan      time some
    python -m bench export                              fill the zoo, and run nothing
    python -m bench pack b1.tar.zst --variants b1       make an archive of part of it
    python -m bench unpack b1.tar.zst                   fill the zoo from an archive

Whatever the zoo lacks is exported first, which takes from seconds to minutes an entry.
"""

import argparse
import dataclasses
import json
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pteron
from bench import archive, export, generation, table, zoo
from bench.measure import Failure, Result, measure

COMMANDS = ("time", "export", "pack", "unpack")


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] not in (*COMMANDS, "-h", "--help"):
        arguments = ["time", *arguments]
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.command in ("export", "pack") and not (_selection(options) or options.llama):
        parser.error(f"nothing is selected; only {', '.join(zoo.DYNAMIC_SIZES)} are dynamic")
    try:
        match options.command:
            case "time":
                return _time(options)
            case "export":
                _export(options)
            case "pack":
                archive.pack(options.zoo, _export(options), options.archive)
            case "unpack":
                for path in options.archives:
                    archive.unpack(path, options.zoo)
    except (pteron.Error, OSError, subprocess.CalledProcessError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m bench", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    commands = parser.add_subparsers(dest="command")
    time = commands.add_parser("time", help="check results, then time them (the default)")
    fill = commands.add_parser("export", help="export what the zoo lacks")
    pack = commands.add_parser("pack", help="write entries to an archive")
    unpack = commands.add_parser("unpack", help="add the entries of archives to the zoo")

    for command in (time, fill, pack, unpack):
        command.add_argument(
            "--zoo", type=Path, default=zoo.default_root(), help="$PTERON_ZOO, now %(default)s"
        )
    for command in (time, fill, pack):
        command.add_argument(
            "-m", "--models", nargs="+", choices=zoo.VISION_MODELS, metavar="MODEL",
            help="any of %(choices)s",
        )  # fmt: skip
        command.add_argument("-f", "--flows", nargs="+", choices=zoo.FLOWS, default=zoo.FLOWS)
        command.add_argument(
            "--llama", action="store_true", help=f"{zoo.LLAMA} alone, or with the --models named"
        )
    for command in (fill, pack):
        command.add_argument("--variants", nargs="+", choices=zoo.VARIANTS, default=zoo.VARIANTS)

    time.set_defaults(variants=["b1"])
    time.add_argument("--device", help="an adapter's index, or part of its name")
    time.add_argument("--seconds", type=float, default=1, help="of timed runs for each model")
    time.add_argument("--json", type=Path, default="build/bench.json", help="default: %(default)s")
    pack.add_argument("archive", type=Path)
    unpack.add_argument("archives", type=Path, nargs="+")
    return parser


def _selection(options: argparse.Namespace) -> list[zoo.Entry]:
    models = options.models or (() if options.llama else zoo.VISION_MODELS)
    return zoo.entries(models, options.flows, options.variants)


def _export(options: argparse.Namespace) -> list[Path]:
    folders = [export.ensure(options.zoo, entry) for entry in _selection(options)]
    if options.llama:
        folders.append(export.ensure_llama(options.zoo))
    return folders


def _time(options: argparse.Namespace) -> int:
    folders = [export.ensure(options.zoo, entry) for entry in _selection(options)]
    llama = export.ensure_llama(options.zoo) if _wants_llama(options) else None
    failures: dict[str, str] = {}

    def attempt(name: str, run: Callable[[], Result]) -> Result | None:
        try:
            return run()
        except Failure as error:
            failures[name] = str(error)
            print(f"bench: {name}: {error}", file=sys.stderr)
            return None

    measurements = []
    if folders:
        print(table.header(), flush=True)
    for folder in folders:
        if row := attempt(folder.name, partial(measure, folder, options.device, options.seconds)):
            measurements.append(row)
            print(table.row(row), flush=True)

    generations = []
    if llama:
        run = partial(generation.measure, llama, options.device, options.seconds)
        for name, half_cache in ((llama.name, False), (f"{llama.name} with half_cache", True)):
            if column := attempt(name, partial(run, half_cache=half_cache)):
                generations.append(column)
    if generations:
        print(f"\n{table.generation(generations)}")
    if timed := measurements or generations:
        adapter = timed[0].adapter
        print(f"\nOn {adapter.name} ({adapter.kind}, {adapter.backend}, {adapter.driver}).")

    results = {
        "pteron": pteron.__version__,
        "limits": os.environ.get("PTERON_LIMITS"),
        "measurements": [dataclasses.asdict(measurement) for measurement in measurements],
        "generation": [dataclasses.asdict(column) for column in generations],
        "failures": failures,
    }
    options.json.parent.mkdir(parents=True, exist_ok=True)
    options.json.write_text(json.dumps(results, indent=2) + "\n")
    return 1 if failures else 0


def _wants_llama(options: argparse.Namespace) -> bool:
    if options.llama or options.models:
        return bool(options.llama)
    if all(adapter.kind == "software" for adapter in pteron.devices()):
        print(f"bench: with no GPU, {zoo.LLAMA} takes hours; --llama runs it", file=sys.stderr)
        return False
    return True


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
