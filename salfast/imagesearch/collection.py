"""An index on disk, opened for searching."""

import bisect
import os
import threading
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from salfast.errors import InputError, OptionError, cause_of, printable
from salfast.imagesearch import descriptors
from salfast.imagesearch.engine import Index
from salfast.io import images, results
from salfast.io.files import AnyPath
from salfast.io.folder import ResultFolder
from salfast.kernels.vectors import Codes
from salfast.nets import EmbeddingNet


class Collection:
    """Images are known by their names, which are in order, and stay when others come and go."""

    def __init__(self, path: AnyPath, *, device: str | None = None) -> None:
        """`device` is where the codes of the vectors are kept and scanned."""
        self.folder = folder = ResultFolder(path)
        if folder.analysis != "images":
            raise InputError(
                path, f"holds results of `{folder.analysis}`: run `salfast images index` on it"
            )
        entry = folder.catalogue().get(results.STUDY)
        if not entry or not entry.key:
            raise InputError(path, "the index is unfinished: run `salfast images index` again")
        self.record, result = folder.record(entry.key), folder.result(entry.key)
        self.version = entry.key
        """Changes whenever an image does."""
        try:
            self._table = pl.read_parquet(results.parts_of(result, "images"), glob=False)
            vectors, codes, scales, squares, centre = (
                np.asarray(np.load(result / f"{name}.npy", "r"))
                for name in ("vectors", "codes", "scales", "squares", "centre")
            )
        except (OSError, EOFError, ValueError, pl.exceptions.PolarsError):
            cause = "is damaged: delete it, and run `salfast images index` again"
            raise InputError(result, cause) from None
        self.names = self._table["name"]
        self.index = Index(vectors, Codes(codes, scales, squares, centre, len(vectors)).on(device))
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self.names)

    def find(self, name: str) -> int | None:
        row = bisect.bisect_left(self.names, name)
        return row if row < len(self) and self.names[row] == name else None

    def row(self, name: str) -> int:
        if (row := self.find(name)) is None:
            raise OptionError(f"there is no image {name!r:.200} in the index")
        return row

    def thumbnail(self, name: str) -> bytes:
        """A JPEG."""
        _, _, part, offset, length = self._table.row(self.row(name))
        path = self.folder.path / f"parts/{part}.jpegs"
        try:
            with open(path, "rb") as file:
                file.seek(offset)
                return file.read(length)
        except OSError as error:
            raise InputError(path, cause_of(error)) from None

    def file(self, name: str) -> Path | None:
        """None for a picture from a recording, which is its thumbnail."""
        if not self._table["is_file"][self.row(name)]:
            return None
        path = Path(self.record["root"])
        for part in name.split("/"):
            # A backslash may be the escape of a byte that is no UTF-8.
            beside = os.listdir(path) if "\\" in part and path.is_dir() else ()
            path /= next((real for real in beside if printable(real) == part), part)
        return path

    def describe(self, source: AnyPath | IO[bytes]) -> tuple[descriptors.Vectors, bytes]:
        """The vector and thumbnail of an image from elsewhere."""
        with self._lock:
            net = self._net
        side = max(descriptors.SIDE, *net.size)
        if isinstance(source, str | os.PathLike):
            rgb = images.read_image(source, side)
        else:
            rgb = images.decode_image(source, "the upload", side)
        return descriptors.vectors_of([rgb], net)[0], images.thumbnail(rgb, descriptors.SIDE)

    @cached_property
    def _net(self) -> EmbeddingNet:
        wanted = self.record["parameters"]
        if not wanted["net"]:
            raise OptionError("this index holds your own vectors, so examples must come from it")
        net = EmbeddingNet(self.record["model"], self.record["description"])
        if {"descriptors": descriptors.VERSION, "net": net.identity} != wanted:
            raise InputError(
                self.folder.path, "it was made with another net: run `salfast images index` again"
            )
        return net
