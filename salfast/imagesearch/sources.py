"""What there is to index: a folder's images, or the pictures in a result of scan or screen."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

import polars as pl

from salfast.batch import inputs
from salfast.errors import InputError, printable
from salfast.io import images
from salfast.io.files import AnyPath
from salfast.io.folder import ResultFolder
from salfast.io.results import parts_of

_PICTURES = {"scan": "key_frames", "screen": "images"}
# Named, so that they are listed as unreadable and not passed over as files of another kind.
_UNSUPPORTED = {".heic", ".heif", ".cr2", ".cr3", ".nef", ".arw", ".dng", ".psd", ".svg", ".jxl"}


class Item(NamedTuple):
    name: str
    """Its path under the folder; or a recording's, with the time."""
    key: str
    """Changes when the image does, and not when the folder moves."""
    path: str
    row: int | None
    """In the table at `path`, if it is not a file of its own."""
    size: int
    region: tuple[float, ...] = ()
    """If `path` is a recording: the time, and left, top, right and bottom."""


class Listing(NamedTuple):
    items: list[Item]
    errors: dict[str, str]
    other_files: int


def list_images(source: AnyPath, out: AnyPath) -> Listing:
    if not os.path.isdir(source):
        raise InputError(source, "not a folder")
    if (results := ResultFolder.existing(source)) and results.analysis in _PICTURES:
        return Listing(_pictures(results), {}, 0)
    found = inputs.find(source, images.SUFFIXES | _UNSUPPORTED, out, "image")
    root = len(os.path.join(os.path.abspath(source), ""))
    items = [
        Item(name, _key(name, file.size, file.mtime_ns), file.path, None, file.size)
        for file in found.inputs
        for name in [printable(file.path[root:]).replace(os.sep, "/")]
    ]
    errors = {printable(e.path[root:]).replace(os.sep, "/") or ".": e.cause for e in found.errors}
    return Listing(sorted(items), errors, found.other_files)


def _pictures(folder: ResultFolder) -> list[Item]:
    done, items = folder.committed(), []
    entries = [entry for entry in folder.catalogue().values() if entry.key in done]
    root = os.path.commonpath([os.path.dirname(entry.path) for entry in entries] or [""])
    for entry in entries:
        recording = printable(Path(entry.path).relative_to(root).as_posix())
        for part in parts_of(folder.result(entry.key or ""), _PICTURES[folder.analysis]):
            rows = pl.scan_parquet(part, glob=False)
            if folder.analysis == "scan":
                for row, time in enumerate(rows.select("time").collect()["time"]):
                    name = f"{recording} at {time:.3f} s.jpg"
                    items.append(Item(name, _key(name, entry.key, 0), part, row, 10_000))
                continue
            # What is gone within a second is a frame of a video, or was scrolled past.
            rows = rows.filter("certain", pl.col("end") - pl.col("start") > 1)
            for region in rows.select("start", "left", "top", "right", "bottom").collect().rows():
                name = f"{recording} at {region[0]:.0f} s, {region[1]} {region[2]}.jpg"
                key = _key(name, (entry.size, region), entry.mtime_ns)
                items.append(Item(name, key, entry.path, None, 100_000, region))
    return sorted({item.name: item for item in items}.values())


def _key(name: str, size: object, nanoseconds: int) -> str:
    # Copying can round times to the second.
    return hashlib.sha256(f"{name}\0{size}\0{nanoseconds // 10**9}".encode()).hexdigest()[:24]
