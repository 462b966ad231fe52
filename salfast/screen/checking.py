"""Checking the layout net on a study's own frames: a sample goes out, and labels come back."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from salfast.errors import InputError, OptionError, OutputError, printable, writing
from salfast.io import via
from salfast.io.files import AnyPath, stat_input
from salfast.io.folder import ResultFolder
from salfast.io.images import read_image
from salfast.io.results import table_of, write_table
from salfast.io.streams import frames_from
from salfast.io.tables import plain
from salfast.nets import LayoutNet
from salfast.nets.vision import Classes
from salfast.screen.seeing import window_of

#: The paper's names for the classes, and plurals.
_OTHER_NAMES = {
    "heading": "headings headline title",
    "menu": "menus menubar navigation",
    "list": "lists contentlist",
    "image": "images imagesframes imageframe frame picture video",
    "background": "bg",
}
_RESAMPLES = 2000


@dataclass(frozen=True)
class Check:
    classes: pl.DataFrame
    """class, iou, true_share, found_share, share_error (mean absolute) and share_correlation."""
    mean_iou: float
    interval: tuple[float, float] | None
    """95%, from resampling the frames. None if there is only one."""
    baseline: float
    """The mean IoU of calling everything background."""
    frames: int
    unlabelled: list[str]
    """Frames without any region, which are left out. Label a blank one as background."""


def sample_frames(results: AnyPath, out: AnyPath, *, count: int = 50, seed: int = 0) -> list[Path]:
    """Writes random learning frames of a `screen` result as PNG, with a project for VIA 2."""
    folder, target = ResultFolder(results), Path(out).absolute()
    if folder.analysis != "screen":
        raise InputError(results, f"holds results of `{folder.analysis}`, not of `screen`")
    if count < 1 or seed < 0:
        raise OptionError(f"expected a count from 1 and a seed from 0, got {count} and {seed}")
    if target.is_dir() and any(target.iterdir()):
        raise OutputError(out, "is not empty, and labels made for its frames would no longer fit")
    done = folder.committed()
    entries = {printable(e.path): e for e in folder.catalogue().values() if e.key in done}
    frames = pl.DataFrame()
    if entries:
        learning = table_of(folder, "frames").filter(use="learning")
        frames = learning.select("recording", "time").collect()
    if frames.is_empty():
        raise InputError(results, "has no learning frame")
    chosen = np.random.default_rng(seed).choice(len(frames), min(count, len(frames)), replace=False)
    frames = frames[np.sort(chosen)].with_row_index("number", 1)
    frames = frames.with_columns(
        file=pl.format("frame-{}.png", pl.col("number").cast(str).str.zfill(4))
    )
    for entry in (entries[name] for name in frames["recording"].unique().sort()):
        if stat_input(entry.path).st_size != entry.size:
            raise InputError(entry.path, "it has changed since it was analysed")
    with writing(out):
        target.mkdir(parents=True, exist_ok=True)
    for (name,), rows in frames.group_by("recording", maintain_order=True):
        entry = entries[str(name)]
        record = folder.record(entry.key or "")
        first = record["summary"]["height"], record["summary"]["width"]
        for time, file in rows.select("time", "file").rows():
            frame = next(frames_from(entry.path, time))
            window = window_of(entry.path, record["crop"], first, frame.luma.shape)
            with writing(out):
                Image.fromarray(frame.rgb[window]).save(target / file, compress_level=1)
    files = [target / name for name in frames["file"]]
    classes = record["parameters"]["layout_net"]["classes"]
    with writing(out):
        with open(target / "frames.csv", "wb") as listing:
            write_table(frames.lazy().select("file", "recording", "time"), listing, "csv")
        (target / "via_project.json").write_text(via.project(files, classes, target))
    return files


def check_layout(
    frames: AnyPath,
    labels: AnyPath,
    *,
    layout_net: AnyPath | None = None,
    layout_classes: Classes = None,
    device: str | None = None,
) -> Check:
    """Scores a layout net against VIA's `labels` for the images in the folder `frames`.

    The labels are also written to its folder masks/, as the training recipe takes them.
    """
    net = LayoutNet(layout_net, layout_classes, device=device)
    regions, count = via.read_via(labels), len(net.classes)
    labelled = {
        name: _classified(labels, name, found, net) for name, found in regions.items() if found
    }
    if not labelled:
        raise InputError(labels, "no frame has a region")
    confusions = []
    for name, shapes in labelled.items():
        rgb = read_image(Path(frames, name))
        truth = _mask(shapes, rgb.shape[:2])
        pairs = truth.astype(np.int64) * count + net.predict(rgb)
        confusions.append(
            np.bincount(pairs.ravel(), minlength=count**2).reshape(count, count) / truth.size
        )
        boxes = [[*xy.min(axis=0), *xy.max(axis=0)] for c, xy in shapes if c == net.image_class]
        masks, stem = Path(frames, "masks"), Path(name).stem
        with writing(masks):
            masks.mkdir(exist_ok=True)
            Image.fromarray(truth).save(masks / f"{stem}.png")
            (masks / f"{stem}.json").write_text(json.dumps(np.rint(boxes).astype(int).tolist()))
    return _scored(np.array(confusions), net.classes, sorted(set(regions) - set(labelled)))


def _classified(
    labels: AnyPath, file: str, regions: list[via.Region], net: LayoutNet
) -> list[tuple[int, NDArray[np.float64]]]:
    numbers = {
        other: index
        for index, name in enumerate(net.classes)
        for other in _OTHER_NAMES.get(name, "").split()
    } | {plain(name): index for index, name in enumerate(net.classes)}
    shapes = []
    for position, region in enumerate(regions, 1):
        named = {numbers[plain(value)] for value in region.values if plain(value) in numbers}
        if len(named) != 1:
            cause = f"region {position} of {file!r} is labelled {region.values or 'nothing'}"
            raise InputError(labels, f"{cause}: expected one of {', '.join(net.classes)}")
        shapes.append((named.pop(), np.array(region.outline)))
    return shapes


def _mask(
    shapes: list[tuple[int, NDArray[np.float64]]], shape: tuple[int, ...]
) -> NDArray[np.uint8]:
    """Where regions overlap, the smaller is on top."""
    image = Image.new("L", (shape[1], shape[0]))
    for index, corners in sorted(shapes, key=lambda item: -np.ptp(item[1], axis=0).prod()):
        # Pillow fills up to and including the far edges.
        inside = np.minimum(corners, np.maximum(corners.max(axis=0) - 1, corners.min(axis=0)))
        ImageDraw.Draw(image).polygon(inside.ravel().tolist(), index)
    return np.asarray(image)


def _iou(confusion: NDArray[np.float64]) -> NDArray[np.float64]:
    """By class, for any stack of confusions. NaN for a class that is neither there nor found."""
    both = np.einsum("...ii->...i", confusion)
    with np.errstate(invalid="ignore"):
        return np.asarray(both / (confusion.sum(axis=-1) + confusion.sum(axis=-2) - both))


def _scored(
    confusions: NDArray[np.float64], names: tuple[str, ...], unlabelled: list[str]
) -> Check:
    """`confusions` are (frames, true class, found class), as shares of each frame."""
    true, found, total = confusions.sum(axis=2), confusions.sum(axis=1), confusions.sum(axis=0)
    a, b = true - true.mean(axis=0), found - found.mean(axis=0)
    spread = np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0))
    columns = {
        "class": list(names),
        "iou": _iou(total),
        "true_share": true.mean(axis=0),
        "found_share": found.mean(axis=0),
        "share_error": abs(true - found).mean(axis=0),
        "share_correlation": (a * b).sum(axis=0) / np.where(spread > 1e-12, spread, np.nan),
    }
    frames = len(confusions)
    draws = np.random.default_rng(0).multinomial(frames, np.full(frames, 1 / frames), _RESAMPLES)
    means = np.nanmean(_iou(np.tensordot(draws, confusions, 1)), axis=1)
    low, high = np.quantile(means, [0.025, 0.975]).tolist()
    baseline = float(
        true[:, 0].mean() / np.count_nonzero(true.any(axis=0) | (np.arange(len(names)) == 0))
    )
    mean = float(np.nanmean(_iou(total)))
    table, interval = pl.DataFrame(columns, nan_to_null=True), (low, high) if frames > 1 else None
    return Check(table, mean, interval, baseline, frames, unlabelled)
