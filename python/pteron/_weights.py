"""A program on a device."""

from . import _capi
from ._call import Call
from ._device import Device
from ._errors import ArgumentError
from ._program import Program


class Weights:
    """What sessions and generators share. It is released with the last of them."""

    def __init__(
        self,
        program: Program,
        device: Device,
        *,
        half_cache: bool = False,
        half_precision: bool = False,
    ) -> None:
        library = _capi.library()
        self.program, self.device = program, device
        self._calls = {name: Call(program, name) for name in program.methods}
        options = _capi.ModelOptions(half_cache=half_cache, half_precision=half_precision)
        with device.turn():
            device.finish_releases()
            self.handle = _capi.create(
                library.pteron_model_load, device.handle, program.handle, options
            )
        device.release_with(self, library.pteron_model_release, self.handle, keeping=program)

    def call(self, method: str) -> Call:
        if (call := self._calls.get(method)) is None:
            raise ArgumentError(
                f"the program has no method {method!r}; choose from {', '.join(self._calls)}"
            )
        return call
