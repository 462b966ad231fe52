"""The regions of a screen: headings, menus, lists, text and images."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from salfast.io.files import AnyPath
from salfast.kernels.device import on_gpu
from salfast.nets.catalogue import locate
from salfast.nets.net import Array, to_host
from salfast.nets.vision import Classes, VisionNet, check_picture

#: A patch of "image" with fewer of the net's cells than this is noise.
_LEAST_CELLS = 6


@dataclass(frozen=True)
class Layout:
    cells: NDArray[np.uint8]
    """The class of each cell of the net's grid, which covers the picture evenly."""
    shape: tuple[int, int]
    """The picture's height and width."""
    shares: NDArray[np.float64]
    """Each class's share of the picture."""
    boxes: NDArray[np.int64]
    """(images, 4) left, top, right and bottom of each image, in the picture's pixels."""

    @property
    def labels(self) -> NDArray[np.uint8]:
        """(h, w) class of each pixel."""
        return np.asarray(enlarged(self.cells, self.shape, np))


class LayoutNet(VisionNet):
    """The net that comes with salfast, or the ONNX file `path` with its `classes`.

    Ours gives 0 background, 1 heading, 2 menu, 3 list, 4 text and 5 image.
    """

    def __init__(
        self,
        path: AnyPath | None = None,
        classes: Classes = None,
        *,
        device: str | None = None,
        threads: int | None = None,
    ) -> None:
        super().__init__(locate("layout") if path is None else path, classes, device, threads)
        names = [name.casefold() for name in self.classes]
        self.image_class = names.index("image") if "image" in names else None

    def predict(self, rgb: Any) -> Array:
        """The class of each pixel: uint8 (h, w, 3) → uint8 (h, w). A GPU array stays there."""
        rgb = check_picture("rgb", rgb)
        with self.net.on_device():
            labels = enlarged(self._cells(rgb)[0], rgb.shape[:2], self.net.xp)
        return labels if on_gpu(rgb) else to_host(labels)

    def analyse(self, rgb: Any) -> Layout:
        """The classes, their shares, and a box for each image."""
        rgb = check_picture("rgb", rgb)
        height, width = rgb.shape[:2]
        with self.net.on_device():
            cells, edges = (to_host(array) for array in self._cells(rgb))
        shares = np.bincount(cells.ravel(), minlength=len(self.classes)) / cells.size
        boxes = image_boxes(cells == self.image_class, edges)
        scale = np.array([width / cells.shape[1], height / cells.shape[0]] * 2)
        return Layout(cells, (height, width), shares, np.rint(boxes * scale).astype(np.int64))

    def _cells(self, rgb: Any) -> tuple[Array, Array]:
        """Each cell's class, and whether it lies on the rim of an image."""
        outputs = self._run([rgb], self._input_size(*rgb.shape[:2]))
        cells = self._scores(outputs, 4)[0].argmax(axis=0).astype(np.uint8)
        edges = outputs.get("edges")
        if edges is None or edges.size != cells.size:
            return cells, self.net.xp.zeros(cells.shape, bool)
        return cells, edges.reshape(cells.shape) > 0


def enlarged(cells: Array, shape: tuple[int, int], xp: Any) -> Array:
    """For each pixel, the cell in which its centre lies."""
    rows, columns = (
        (2 * xp.arange(side) + 1) * count // (2 * side)
        for side, count in zip(shape, cells.shape, strict=True)
    )
    return cells.take(columns, axis=1).take(rows, axis=0)


def image_boxes(image: NDArray[np.bool_], edges: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Boxes of the patches of `image` that `edges` set apart, each with its rim.

    >>> image = np.zeros((6, 12), bool); image[:5, 1:11] = True
    >>> edges = image.copy(); edges[1:4, 2:5] = edges[1:4, 7:10] = False
    >>> image_boxes(image, edges).tolist()
    [[1, 0, 6, 5], [6, 0, 11, 5]]
    """
    from scipy import ndimage

    patches, count = ndimage.label(image & ~edges)
    sizes = np.bincount(patches.ravel(), minlength=count + 1)[1:]
    rim, boxes = image & edges, []
    for (rows, columns), size in zip(ndimage.find_objects(patches), sizes, strict=True):
        if size >= _LEAST_CELLS:
            top, bottom = _with_rim(rim[:, columns], rows)
            left, right = _with_rim(rim[rows].T, columns)
            boxes.append((left, top, right, bottom))
    return np.array(boxes, np.int64).reshape(-1, 4)


def _with_rim(rim: NDArray[np.bool_], span: slice) -> tuple[int, int]:
    """A span of rows, and the row on either side if that is mostly rim."""
    before, after = (
        0 <= row < len(rim) and 2 * np.count_nonzero(rim[row]) > rim.shape[1]
        for row in (span.start - 1, span.stop)
    )
    return span.start - int(before), span.stop + int(after)
