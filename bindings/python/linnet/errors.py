"""What Linnet raises. Each error is also the built-in exception that suits it."""


class Error(Exception):
    """The base of all of Linnet's exceptions."""


class InvalidArgumentError(Error, ValueError):
    """A wrong type, shape, name or value."""


class OutOfMemoryError(Error, MemoryError):
    """There is not enough memory."""


class FileError(Error, OSError):
    """A file cannot be read or written, or a download failed."""


class UnsupportedError(Error, NotImplementedError):
    """An operator or a feature that Linnet lacks."""


class RunError(Error, RuntimeError):
    """The work failed for a reason that no other class names."""


class DeviceError(Error, RuntimeError):
    """A GPU or a sound device is absent, or has failed."""


class ModelError(Error, ValueError):
    """A model is malformed, or contradicts itself."""


class TimedOutError(Error, TimeoutError):
    """Something did not answer in time."""


class CancelledError(Error):
    """The work was stopped on request."""


_BY_STATUS: dict[int, type[Error]] = {
    1: InvalidArgumentError,
    2: OutOfMemoryError,
    3: FileError,
    4: UnsupportedError,
    6: DeviceError,
    7: ModelError,
    8: TimedOutError,
    9: CancelledError,
}


def _from_status(status: int, message: str) -> Error:
    return _BY_STATUS.get(status, RunError)(message)
