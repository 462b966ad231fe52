"""Files that belong to videos."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from salfast.errors import InputError
from salfast.io.files import AnyPath


def files_by_video(
    folder: AnyPath, videos: Sequence[str], suffixes: Collection[str]
) -> dict[str, Path]:
    """A file is named after its video's id or its last part, and perhaps a language."""
    files: dict[str, Path] = {}
    for path in sorted(Path(folder).rglob("*")):
        if path.suffix.lower() in suffixes and path.is_file():
            files.setdefault(path.name.split(".")[0], path)
            files[path.stem] = path
    found = {video: files.get(video) or files.get(re.split("[/@]", video)[-1]) for video in videos}
    if not any(found.values()):
        raise InputError(
            folder, f"no file is named after a video, such as {videos[0] + min(suffixes)!r}"
        )
    return {video: path for video, path in found.items() if path}
