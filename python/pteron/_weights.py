"""A program on a device."""

from . import _bindings, _capi
from ._device import Device, release_with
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
        float64_as_float32: bool = False,
    ) -> None:
        library = _capi.library()
        self.program, self.device = program, device
        options = _bindings.ModelOptions(
            half_cache=half_cache,
            half_precision=half_precision,
            float64_as_float32=float64_as_float32,
        )
        with device.watching():
            self.handle = _capi.create(
                library.pteron_model_load, device.handle, program.handle, options
            )
        release_with(self, library.pteron_model_release, self.handle, keeping=program)
