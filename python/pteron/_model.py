"""Loading and running."""

import contextlib
import copy
import dataclasses
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from . import _capi
from ._arguments import checked_integer
from ._audio import Audio, read_audio
from ._call import Call
from ._certificate import Certificate, Proof, certify
from ._chat import Chat
from ._copying import Uncopyable
from ._device import Adapter, release_with, shared_device
from ._device_tensor import Tensor
from ._embedder import Embedder, Vectors
from ._errors import ArgumentError, DeviceError
from ._fork import claim_gpu, has_lost_gpu
from ._generator import Generator
from ._program import Method, Program, Source
from ._tensors import Array
from ._tokenizer import Tokenizer, TokenizerSource
from ._transcriber import Transcriber
from ._transcript import Transcript
from ._weights import Weights


@dataclasses.dataclass(frozen=True)
class RunReport:
    """What a run did."""

    dispatches: int
    submits: int
    readbacks: int
    """Times that the host waited for the GPU."""
    bytes_uploaded: int
    bytes_read_back: int
    allocations: int
    """Host blocks, buffers and bind groups that the library made; 0 once warm."""
    weight_bytes: int
    state_bytes: int
    activation_bytes: int
    peak_live_bytes: int
    """The most bytes of activations that were needed at one time."""
    suppressed: bool
    """Whether an output was skipped."""
    reason: str
    """Why an output that was to be skipped was not; otherwise empty."""


def load(
    source: Source,
    data: Source | Iterable[Source] | None = None,
    *,
    device: Adapter | int | str | None = None,
    half_cache: bool = False,
    half_precision: bool = False,
    float64_as_float32: bool = False,
    trust_export: bool = False,
) -> "Model":
    """Reads a .pte file and puts its weights on a GPU.

    Args:
        source: The file's path, or its bytes; or a folder, which also brings its .ptd files, its
            tokenizer and its chat template.
        data: The .ptd files that hold external weights, each a path or bytes.
        device: One of `devices()`, its index, or part of its name. The default is
            $PTERON_DEVICE, or else the preferred adapter.
        half_cache: Holds the KV caches of fused attention operators in 16-bit floats.
        half_precision: Does that for the weights of products and convolutions too, and lets
            matrix units multiply in 16 bits.
        float64_as_float32: Computes float64 tensors in float32, which is far faster.
        trust_export: Runs what a file from ExecuTorch's own exporter cannot prove right: a size
            that the export may have fixed, or a constant that it may have stored wrongly.
    """
    # First, so that a bad file is named even with no GPU.
    program = Program(source, data, trust_export=trust_export)
    program.warn()
    gpu = shared_device(device)
    return Model(
        Weights(
            program,
            gpu,
            half_cache=half_cache,
            half_precision=half_precision,
            float64_as_float32=float64_as_float32,
        )
    )


class _Scope(threading.local):
    """The certificate that the calling thread's runs use."""

    certificate: Certificate | None = None


class Model(Uncopyable):
    """A loaded program with one copy of its state. `load` and `session` make these.

    Any thread can call it; its calls take turns, while those of other sessions run beside them.
    """

    _INSTEAD_OF_COPYING = (
        "call model.session() for another over the same weights, and in another process, "
        "load the file there"
    )

    def __init__(self, weights: Weights) -> None:
        claim_gpu()
        library = _capi.library()
        self._device = weights.device
        self._methods = weights.program.methods
        self._metadata, self._folder = weights.program.metadata, weights.program.folder
        self._own_tokenizer: Tokenizer | None = None
        self._transcriber: Transcriber | None = None
        self._scope = _Scope()
        self._lock = threading.RLock()
        self._calls = {name: Call(weights.program, name) for name in self._methods}
        with self._device.watching():
            self._session = _capi.create(library.pteron_session_create, weights.handle)
        self._weights: Weights | None = weights
        self._release = release_with(
            self, library.pteron_session_release, self._session, keeping=weights, lock=self._lock
        )

    @property
    def methods(self) -> Mapping[str, Method]:
        """The program's methods, by name."""
        return dict(self._methods)

    @property
    def metadata(self) -> Mapping[str, Any]:
        """What the methods that only return numbers and strings return. Several make a list."""
        return copy.deepcopy(self._metadata)

    @property
    def device(self) -> Adapter:
        """The adapter, with the features and limits in use."""
        return self._device.adapter

    def run(
        self,
        /,
        *inputs: Any,
        method: str = "forward",
        out: Sequence[Array | None] | None = None,
        on_device: bool = False,
        **named: Any,
    ) -> list[Any]:
        """Runs a method and returns its outputs.

        Args:
            inputs: NumPy arrays, torch tensors, Tensors or Python numbers. Each can have any dtype
                of the kind that the method declares: float, integer or bool.
            method: The name of the method.
            out: For each output, an array to write it into, or None. An array that is larger than
                the result is filled from its start, and that part is returned.
            on_device: Leaves tensors on the GPU, and returns a Tensor for each.
            named: The rest of the inputs, by the names that `methods` lists.

        Returns:
            An array for each tensor. A number, a string or None comes back as itself. An output
            that was skipped, under `discarding`, is None.
        """
        if (call := self._calls.get(method)) is None:
            raise ArgumentError(
                f"the program has no method {method!r}; choose from {', '.join(self._calls)}"
            )
        claim_gpu()
        with self._lock:
            self._open_weights()
            given = call.in_order(inputs, named) if named else inputs
            arguments = (self._session, given, out, self._scope.certificate)
            try:
                if on_device or Tensor in map(type, given):
                    return call.with_device_tensors(*arguments, self._device if on_device else None)
                return call(*arguments)
            except DeviceError:
                self._device.failed = True
                raise

    @property
    def last_run(self) -> RunReport:
        """What the latest run did."""
        claim_gpu()
        with self._lock:
            self._open_weights()
            report = _capi.library().pteron_session_last_run(self._session).contents
            fields = {f.name: getattr(report, f.name) for f in dataclasses.fields(RunReport)}
        fields["reason"] = _capi.text(fields["reason"])
        return RunReport(**fields)

    def certify(self, output: int, proof: Proof = "strict", method: str = "forward") -> Certificate:
        """Proves that an output can be skipped with no effect on the others, or on state.

        Args:
            output: The output's index.
            proof: "strict" takes a leaf output of a method that is one delegate call, and skips
                the operator that makes it. "liveness" takes any method, and skips all that only
                this output needs.
            method: The name of the method.

        Raises:
            Error: With the reason, if the claim cannot be proven.
        """
        return certify(self._open_weights().program, method, output, proof)

    @contextlib.contextmanager
    def discarding(self, certificate: Certificate | None) -> Iterator[None]:
        """Skips the certified output in this thread's runs of this model, within a `with` block.

        Blocks nest, and the inner replaces the outer; with None, nothing is skipped. A run that the
        certificate does not fit is a normal one, and `last_run.reason` says why.
        """
        if not isinstance(certificate, Certificate | None):
            raise ArgumentError(
                f"cannot discard with {type(certificate).__name__}; pass the result of "
                "model.certify or of Certificate.load, or None"
            )
        outer, self._scope.certificate = self._scope.certificate, certificate
        try:
            yield
        finally:
            self._scope.certificate = outer

    def generator(
        self, tokenizer: "TokenizerSource | None" = None, *, keep_all_logits: bool = False
    ) -> Generator:
        """A text generator over this language model's weights, with a KV cache of its own.

        Args:
            tokenizer: The path of a tokenizer.json or of its folder, or a `tokenizers.Tokenizer`.
                The default is that of the model's folder. Without one, the generator takes and
                gives token ids alone.
            keep_all_logits: Computes the logits of every chunk of a prompt, though only the last
                are needed.
        """
        opened = self._folders_tokenizer() if tokenizer is None else Tokenizer(tokenizer)
        return Generator(self._open_weights(), opened, keep_all_logits=keep_all_logits)

    def chat(
        self,
        tokenizer: "TokenizerSource | None" = None,
        *,
        system: str | None = None,
        template: str | None = None,
        variables: Mapping[str, Any] | None = None,
    ) -> Chat:
        """A conversation with this language model, with a KV cache of its own.

        Args:
            tokenizer: As for `generator`. The chat template is in the chat_template.jinja or
                tokenizer_config.json beside it.
            system: Instructions that open the conversation.
            template: Jinja text to use in place of that template.
            variables: Further ones for the template, such as "enable_thinking" or "tools".
        """
        opened = Tokenizer(self._tokenizer_folder() if tokenizer is None else tokenizer)
        return Chat(self._open_weights(), opened, system, template, variables)

    def transcribe(
        self,
        audio: Audio,
        *,
        language: str | None = None,
        timestamps: bool = False,
        sample_rate: int | None = None,
    ) -> Transcript:
        """What is said in a recording of any length, by a Whisper model from a folder.

        Args:
            audio: A WAV, FLAC, MP3 or Ogg file: its path, its bytes, or opened. Or an array of
                samples, whose shorter axis, if it has two, is that of the channels.
            language: A code such as "en". By default it is detected.
            timestamps: Cuts a recording of up to 30 seconds into timed segments, as a longer one
                always is. The model can then choose other words.
            sample_rate: That of an array, by default 16,000.
        """
        claim_gpu()
        with self._lock:
            transcriber = self._open_transcriber()
            samples = read_audio(audio, sample_rate)
            segments = transcriber.segments(samples, language, timestamps)
            return transcriber.transcript(samples, segments)

    def embed(self, texts: str | Iterable[str], *, truncate: bool = True) -> Vectors:
        """A vector for each text, pooled and normalized as the converted model says.

        Args:
            texts: Any number of them. One string alone gives one vector, with no axis for texts.
            truncate: Reads only as much of a text as the model takes, as sentence-transformers
                does. Otherwise a longer text gets the mean of the vectors of its parts.
        """
        if isinstance(texts, str):
            return self.embed([texts], truncate=truncate)[0]  # type: ignore[no-any-return]
        claim_gpu()
        with self._lock:
            embedder = Embedder(self)
            return embedder.embed(embedder.encode(self._needed_tokenizer(), texts, truncate))

    def session(self) -> "Model":
        """Another model over the same weights, with state of its own, as it was after loading."""
        return Model(self._open_weights())

    def reset(self) -> None:
        """Puts state, such as a KV cache, back as it was after loading."""
        claim_gpu()
        with self._lock, self._device.watching():
            self._open_weights()
            _capi.call(_capi.library().pteron_session_reset, self._session)

    def seed(self, seed: int) -> None:
        """Starts the numbers of `rand` and its kin again, from this seed. It is 0 after loading."""
        claim_gpu()
        seed = checked_integer("seed", seed, bits=64)
        with self._lock:
            self._open_weights()
            _capi.library().pteron_session_seed(self._session, seed)

    def close(self) -> None:
        """Frees the GPU memory now. Weights stay while a session or a generator uses them."""
        if has_lost_gpu():
            return
        with self._lock:
            if self._transcriber:
                self._transcriber.close()
            self._weights = self._transcriber = None
            self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        place = "closed" if self._weights is None else f"on {self.device.name}"
        return f"<pteron.Model with {', '.join(self._methods)}, {place}>"

    def _tokenizer_folder(self) -> Path:
        if self._folder is None or not (self._folder / "tokenizer.json").exists():
            raise ArgumentError(
                "this needs the model's tokenizer; load a folder that holds its tokenizer.json"
            )
        return self._folder

    def _needed_tokenizer(self) -> Tokenizer:
        self._own_tokenizer = self._own_tokenizer or Tokenizer(self._tokenizer_folder())
        return self._own_tokenizer

    def _folders_tokenizer(self) -> Tokenizer | None:
        """Token ids need no tokenizer, and so must work without its package."""
        is_there = self._folder and (self._folder / "tokenizer.json").exists()
        return self._needed_tokenizer() if is_there and find_spec("tokenizers") else None

    def _open_transcriber(self) -> Transcriber:
        claim_gpu()
        weights = self._open_weights()
        self._transcriber = self._transcriber or Transcriber(weights, self._needed_tokenizer())
        return self._transcriber

    def _open_weights(self) -> Weights:
        if self._weights is None:
            raise ArgumentError("the model is closed; load it again")
        return self._weights
