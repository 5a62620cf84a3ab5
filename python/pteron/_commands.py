"""The commands that need Python's libraries. The bundled program has the others."""

import argparse
import json
import os
import signal
import sys
from collections.abc import Callable
from typing import Any, NoReturn, get_args

from ._convert import WeightFormat, convert
from ._errors import Error, UnsupportedError
from ._model import Model, load
from ._transcript import TranscriptFormat


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"pteron: {message}; see '{self.prog} --help'\n")


def _add_loading_options(parser: _Parser) -> None:
    parser.add_argument("--device", metavar="ADAPTER", help="an index or part of a name")
    parser.add_argument("--half-precision", action="store_true", help="multiply in 16 bits")


def _load(folder: str, options: argparse.Namespace) -> Model:
    return load(folder, device=options.device, half_precision=options.half_precision)


def _convert(parser: _Parser, words: list[str]) -> int:
    """Writes a transformers model as a folder, and checks it against PyTorch."""
    add = parser.add_argument
    add("model", metavar="MODEL", help="a name on Hugging Face, or a folder")
    add("-o", "--output", dest="folder", required=True, help="a new or empty folder")
    add(
        "--weights",
        choices=get_args(WeightFormat),
        default="exact",
        help="exact, the default, takes 16 bits wherever that loses nothing",
    )
    add("--context", type=int, metavar="N", help="the most tokens (default: up to 4096)")
    add("--revision", help="a branch, tag or commit")
    add("--trust-remote-code", action="store_true", help="run the repository's own Python code")
    add("--lineage", action="store_true", help="let compare and profile name source lines")
    add("--quiet", action="store_true", help="print only a failure")
    options = parser.parse_args(words)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it clears up after itself
    convert(**vars(options))
    return 0


def _transcribe(parser: _Parser, words: list[str]) -> int:
    """Prints what is said in WAV, FLAC, MP3 or Ogg recordings."""
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="a converted Whisper model")
    add("recordings", metavar="AUDIO", nargs="+", help="a recording, or - for stdin")
    add("--language", metavar="CODE", help="such as en or de (default: detect it)")
    add("--format", choices=get_args(TranscriptFormat), default="text")
    add("--timestamps", action="store_true", help="time a short recording's segments in JSON too")
    _add_loading_options(parser)
    options = parser.parse_intermixed_args(words)
    is_timed = options.timestamps or options.format in ("srt", "vtt")
    model, status = _load(options.folder, options), 0
    for path in options.recordings:
        try:
            audio = sys.stdin.buffer if path == "-" else path
            said = model.transcribe(audio, language=options.language, timestamps=is_timed)
            _write(said.format(options.format))
        except UnsupportedError:
            raise
        except Error as error:  # The other recordings need not suffer for it.
            _complain(str(error) if path in str(error) else f"{path}: {error}")
            status = 1
    return status


def _embed(parser: _Parser, words: list[str]) -> int:
    """Prints a line of JSON with the vector of each text."""
    parser.add_argument("folder", metavar="FOLDER", help="a converted text encoder")
    parser.add_argument("texts", metavar="TEXT", nargs="*", help="default: each line of stdin")
    parser.add_argument(
        "--whole", action="store_true", help="average the parts of a long text, and cut none"
    )
    _add_loading_options(parser)
    options = parser.parse_intermixed_args(words)
    model = _load(options.folder, options)
    texts = options.texts or [x.decode("utf-8-sig") for x in sys.stdin.buffer.read().splitlines()]
    for vector in model.embed(texts, truncate=not options.whole):
        _write(f"{json.dumps(vector.tolist())}\n")
    return 0


def _serve(parser: _Parser, words: list[str]) -> int:
    """Answers OpenAI's API. With $PTERON_API_KEY, each request must bring that key."""
    add = parser.add_argument
    add("folders", metavar="FOLDER", nargs="+", help="a model, which takes the folder's name")
    add("--host", default="127.0.0.1", help="any but loopback needs $PTERON_API_KEY")
    add("--port", type=int, default=8000, metavar="N", help="default: 8000; 0 takes a free one")
    add("--queue", type=int, default=64, metavar="N", help="the most requests at once (64)")
    many: dict[str, Any] = {"action": "append", "default": []}
    add("--allow-host", metavar="NAME", help="another name for this server", **many)
    add("--allow-origin", metavar="URL", help="a web page's origin that may call it", **many)
    _add_loading_options(parser)
    options = parser.parse_intermixed_args(words)
    try:
        from ._serve import Access, serve
    except ImportError as error:
        raise UnsupportedError(
            f"serving needs Starlette and uvicorn ({error}); run: pip install 'pteron[serve]'"
        ) from error
    key = os.environ.get("PTERON_API_KEY", "").strip() or None
    access = Access(key, options.allow_host, options.allow_origin, options.queue)
    serve(options.folders, lambda path: _load(path, options), options.host, options.port, access)
    return 0


COMMANDS: dict[str, Callable[[_Parser, list[str]], int]] = {
    "convert": _convert,
    "transcribe": _transcribe,
    "embed": _embed,
    "serve": _serve,
}


def execute(name: str, words: list[str]) -> int:
    """Returns the exit status."""
    command = COMMANDS[name]
    try:
        return command(_Parser(prog=f"pteron {name}", description=command.__doc__), words)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except UnicodeDecodeError:
        _complain("stdin is not text in UTF-8; save it so")
    except (Error, OSError) as error:
        _complain(str(error))
    return 1


def _write(text: str) -> None:
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()


def _complain(message: str) -> None:
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in message)
    print(f"pteron: {shown}", file=sys.stderr)
