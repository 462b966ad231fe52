"""The errors that users are expected to meet. Each message is one line and names its cause."""

import contextlib
import os
import re
from collections.abc import Iterator

_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff]")


class SalfastError(Exception):
    """A problem that the user can fix. Commands print it without a traceback."""


class OptionError(SalfastError, ValueError):
    """An option or environment variable has a value that cannot be used."""


class DeviceError(SalfastError, RuntimeError):
    """The device that was asked for cannot be used."""


class FileError(SalfastError):
    """A problem with one file or folder."""

    def __init__(self, path: str | os.PathLike[str], cause: str) -> None:
        super().__init__(os.fspath(path), cause)
        self.path = os.fspath(path)
        self.cause = cause

    def __str__(self) -> str:
        return f"{printable(self.path)}: {self.cause}"


class InputError(FileError, ValueError):
    """An input is missing, unreadable or not what it should be."""


class OutputError(FileError):
    """Results cannot be written. Nothing half-written is left."""


class SalfastWarning(UserWarning):
    """A result is usable, but is less than the caller may expect."""


def printable(path: str) -> str:
    """A path as one line of valid text: stray bytes and control characters become escapes."""
    return _UNPRINTABLE.sub(lambda char: repr(char[0])[1:-1].replace("udc", "x"), path)


def cause_of(error: Exception) -> str:
    """The system's or FFmpeg's words for an error, without its number or path."""
    return str(getattr(error, "strerror", None) or error).lower()


@contextlib.contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turns the system's refusals into an `OutputError` that names `path`."""
    try:
        yield
    except OSError as error:
        raise OutputError(path, f"cannot write results: {cause_of(error)}") from None
