"""ONNX Runtime's WebGPU provider. The settings are that provider's options."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnxruntime
import onnxruntime_ep_webgpu

from bench import zoo
from bench.adapters import Loaded, Run, Settings
from bench.isolation import Failure

ERRORS_ONLY = 3


def load(path: Path, case: zoo.Case, settings: Settings) -> Loaded:
    captures = settings.get("enableGraphCapture") == "1"
    session = _open_session(path, settings, captures)
    run = _on_device_buffers(session, case) if captures else _on_host_arrays(session)
    (expected,) = case.outputs
    return Loaded(lambda inputs: [run(inputs)[0].reshape(expected.shape)])


def _open_session(path: Path, settings: Settings, captures: bool) -> Any:
    # Without this, the provider hides wherever ONNX Runtime's own search finds no GPU, as in some
    # virtual machines. The adapter is chosen apart from that search, and a GPU is still preferred.
    os.environ.setdefault("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
    onnxruntime.set_default_logger_severity(ERRORS_ONLY)
    onnxruntime.disable_telemetry_events()
    library, provider = (
        onnxruntime_ep_webgpu.get_library_path(),
        onnxruntime_ep_webgpu.get_ep_name(),
    )
    onnxruntime.register_execution_provider_library("webgpu", library)
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == provider]
    if not devices:
        raise Failure("its WebGPU provider found no device")

    options = onnxruntime.SessionOptions()
    options.enable_mem_pattern = not captures  # graph capture requires that
    options.add_provider_for_devices(devices[:1], dict(settings))
    session = onnxruntime.InferenceSession(path, options, enable_fallback=False)
    if provider not in session.get_providers():
        raise Failure("it fell back to the CPU")
    return session


def _on_host_arrays(session: Any) -> Run:
    names = [value.name for value in session.get_inputs()]
    return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))


def _on_device_buffers(session: Any, case: zoo.Case) -> Run:
    """A captured graph replays on fixed buffers, so each run copies into and out of those."""

    def allocate(shape: Sequence[int], like: zoo.Array) -> Any:
        return session.create_ortvalue_from_shape_and_type(shape, like.dtype, "webgpu")

    binding = session.io_binding()
    input_buffers = [allocate(array.shape, array) for array in case.inputs]
    for value, buffer in zip(session.get_inputs(), input_buffers, strict=True):
        binding.bind_ortvalue_input(value.name, buffer)
    for value, array in zip(session.get_outputs(), case.outputs, strict=True):
        is_known = all(isinstance(size, int) for size in value.shape)
        shape = value.shape if is_known else array.shape
        binding.bind_ortvalue_output(value.name, allocate(shape, array))

    def run(inputs: Sequence[zoo.Array]) -> list[zoo.Array]:
        for buffer, array in zip(input_buffers, inputs, strict=True):
            buffer.update_inplace(array)
        session.run_with_iobinding(binding)
        return list(binding.copy_outputs_to_cpu())

    return run
