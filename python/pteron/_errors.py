"""One exception for each status of the C API, and two of the package's own."""


class Error(RuntimeError):
    """The base of every error that Pteron raises."""


class ArgumentError(Error, ValueError):
    """The caller's inputs or options are wrong."""


class FileError(Error, OSError):
    """A file is missing, or cannot be read or written."""


class FormatError(Error):
    """A file is damaged, or is not what it should be."""


class UnsupportedError(Error):
    """A valid file asks for something that Pteron lacks."""


class DeviceError(Error):
    """There is no adapter, or the GPU failed."""


class OutOfMemoryError(Error, MemoryError):
    """Host or GPU memory ran out."""


class ExportError(Error):
    """PyTorch or ExecuTorch is missing, or refused the module."""


class CopyError(Error, TypeError):
    """An object that lives on the GPU was to be copied or pickled."""


def first_line(error: BaseException) -> str:
    """Of another library's error, to quote within one of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300].rstrip(".")
