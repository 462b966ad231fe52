"""What every reader checks before it opens a file."""

import os
import stat

from salfast.errors import InputError, cause_of

AnyPath = str | os.PathLike[str]


def stat_input(path: AnyPath) -> os.stat_result:
    """The status of a regular file that has content, or an `InputError`."""
    try:
        status = os.stat(path)
    except OSError as error:
        raise InputError(path, cause_of(error)) from None
    if not stat.S_ISREG(status.st_mode):
        raise InputError(path, "not a regular file")
    if not status.st_size:
        raise InputError(path, "the file is empty")
    return status
