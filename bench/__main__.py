"""Times Pteron beside its peers, and manages the zoo that holds the models.

    python -m bench                                     time every part
    python -m bench --models --kernels                  time those parts alone
    python -m bench -m resnet50 vit_b_16 --no-peers     time some models, on Pteron alone
    python -m bench chart results.json out.svg          draw the chart of an earlier run
    python -m bench export                              fill the zoo, and run nothing
    python -m bench pack zoo.tar.zst --models           make an archive of part of it
    python -m bench unpack zoo.tar.zst                  fill the zoo from an archive

Whatever the zoo lacks is exported first, which takes from seconds to minutes an entry.
"""

import argparse
import subprocess
import sys
from importlib import util
from pathlib import Path

import pteron
from bench import archive, export, isolation, kernels, reshaping, runners, zoo
from bench.benchmark import Benchmark

COMMANDS = ("time", "chart", "export", "pack", "unpack")


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] not in (*COMMANDS, "-h", "--help"):
        arguments = ["time", *arguments]
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.command in ("time", "export", "pack"):
        _select(parser, options)
    try:
        match options.command:
            case "time":
                return _time(options)
            case "chart":
                _draw(options.results, options.picture)
            case "export":
                _export(options)
            case "pack":
                archive.pack(options.zoo, _export(options), options.archive)
            case "unpack":
                for path in options.archives:
                    archive.unpack(path, options.zoo)
    except (
        pteron.Error,
        isolation.Failure,
        ModuleNotFoundError,
        OSError,
        ValueError,
        subprocess.CalledProcessError,
    ) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m bench", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    commands = parser.add_subparsers(dest="command")
    time = commands.add_parser("time", help="check results, then time them (the default)")
    chart = commands.add_parser("chart", help="draw the results of a run")
    fill = commands.add_parser("export", help="export what the zoo lacks")
    pack = commands.add_parser("pack", help="write entries to an archive")
    unpack = commands.add_parser("unpack", help="add the entries of archives to the zoo")

    for command in (time, fill, pack, unpack):
        command.add_argument(
            "--zoo", type=Path, default=zoo.default_root(), help="$PTERON_ZOO, now %(default)s"
        )
    for command in (time, fill, pack):
        parts = command.add_argument_group("parts", "With none named, all are taken.")
        parts.add_argument(
            "-m", "--models", nargs="*", choices=zoo.MODELS, metavar="MODEL",
            help="all, or any of %(choices)s",
        )  # fmt: skip
        parts.add_argument(
            "--heavy", nargs="*", choices=zoo.HEAVY_MODELS, metavar="MODEL",
            help="all, or any of %(choices)s; in half precision too",
        )  # fmt: skip
        parts.add_argument(
            "--kernels", action="store_true", help="single operators, and new shapes"
        )
        parts.add_argument("--llama", action="store_true", help=f"{zoo.LLAMA}, beside llama.cpp")
        parts.add_argument(
            "--decoders", action="store_true", help="language models from several exporters"
        )
        parts.add_argument("--tasks", action="store_true", help="transcribing, and serving")
        command.add_argument(
            "-f",
            "--flows",
            nargs="+",
            choices=zoo.FLOWS,
            default=["vulkan"],
            help="default: vulkan",
        )
        # The peers' files have fixed shapes.
        variants = [each for each in zoo.VARIANTS if each != "dynamic" or command is not time]
        command.add_argument(
            "--variants", nargs="+", choices=variants, default=["b1", "b32"], help="default: b1 b32"
        )

    time.add_argument("--no-peers", action="store_true", help="time Pteron alone")
    time.add_argument("--half", action="store_true", help="also time Pteron in half precision")
    time.add_argument("--device", help="Pteron's adapter: an index, or part of a name")
    time.add_argument(
        "--seconds", type=float, default=0.5, help="of timed runs; default: %(default)s"
    )
    time.add_argument("--timeout", type=float, help="seconds after which one process is given up")
    time.add_argument(
        "--json", type=Path, default="build/bench.json",
        help="default: %(default)s; the chart goes beside it, as .svg",
    )  # fmt: skip
    chart.add_argument("results", type=Path)
    chart.add_argument("picture", type=Path)
    pack.add_argument("archive", type=Path)
    unpack.add_argument("archives", type=Path, nargs="+")
    return parser


def _select(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    """Fills in the parts that were implied, and the entries of the models."""
    names_no_models = options.models is None and options.heavy is None
    options.everything = names_no_models and not (
        options.kernels or options.llama or options.decoders or options.tasks
    )
    if options.everything:
        options.models, options.heavy = [], []
        options.kernels = options.llama = options.decoders = options.tasks = True
    options.heavy = zoo.heavy_entries(
        [] if options.heavy is None else options.heavy or list(zoo.HEAVY_MODELS)
    )
    models = () if options.models is None else options.models or zoo.MODELS
    options.entries = zoo.entries(models, options.flows, options.variants)
    if models and not options.entries:
        parser.error(
            f"no model is selected; only {', '.join(zoo.DYNAMIC_SIZES)} are dynamic, "
            f"and only {', '.join(zoo.BATCH_32_MODELS)} have b32"
        )


def _export(options: argparse.Namespace) -> list[Path]:
    root, folders = options.zoo, []
    for entry in (*options.entries, *options.heavy):
        folders += [export.ensure(root, entry), export.ensure_norms(root, entry.model)]
    if options.kernels:
        folders += [kernels.ensure(root, kernel) for kernel in kernels.suite()]
        folders.append(export.ensure(root, reshaping.ENTRY))
    if options.llama:
        folders.append(export.ensure_decoder(root))
    if options.decoders:
        folders += [export.ensure_decoder(root, name) for name in zoo.DECODERS]
    if options.tasks:
        folders += [export.ensure_whisper(root), export.ensure_decoder(root, zoo.CONVERTED_LLAMA)]
    return list(dict.fromkeys(folders))


def _time(options: argparse.Namespace) -> int:
    with_peers = bool(options.entries or options.heavy) and not options.no_peers
    if with_peers:
        isolation.share_pytorch()
    benchmark = Benchmark(
        options.zoo, options.device, options.seconds, options.timeout, options.json
    )
    results = benchmark.results
    entries = [entry for entry in options.entries if entry.flow == options.flows[0]]
    if options.everything and results.adapter.kind == "software":
        entries = [entry for entry in entries if entry.variant != "b32"]
        options.heavy = []
        options.kernels = options.llama = options.decoders = options.tasks = False
        benchmark.leave_out("Heavy work", "with no GPU, all but the models at batch 1 take hours")

    if entries:
        own = runners.pteron_runners(options.flows, options.device, half=options.half)
        benchmark.time_models(entries, own, with_peers=with_peers)
    if options.heavy:
        own = runners.pteron_runners(["undelegated"], options.device, half=True)
        benchmark.time_models(options.heavy, own, with_peers=with_peers, heavy=True)
    if options.kernels:
        benchmark.time_kernels()
        benchmark.time_new_shapes()
    if options.llama:
        benchmark.time_llama(with_peers=not options.no_peers)
    if options.decoders:
        benchmark.time_decoders()
    if options.tasks:
        benchmark.time_transcription(with_peers=not options.no_peers)
        benchmark.time_serving()

    adapter = results.adapter
    versions = ", ".join(f"{name} {version}" for name, version in results.versions.items())
    print(f"On {adapter.name} ({adapter.kind}, {adapter.backend}, {adapter.driver}); {versions}.")
    if any(each.batch == 1 and each.outcomes[runners.PTERON].best for each in results.comparisons):
        if util.find_spec("matplotlib"):
            _draw(options.json, options.json.with_suffix(".svg"))
        else:
            benchmark.leave_out("The chart", "it needs matplotlib")
    benchmark.save()
    return 1 if results.failures else 0


def _draw(results: Path, picture: Path) -> None:
    from bench import chart

    chart.draw(results, picture)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
