"""Folders of labelled frames: NAME.png, masks/NAME.png (classes) and masks/NAME.json (boxes)."""

import json
import random
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

CLASSES = ["background", "heading", "menu", "list", "text", "image"]
BACKGROUND, HEADING, MENU, LIST, TEXT, IMAGE = range(6)
AREA = 270_000  # 672×416 for a frame of 1280×800


def find(folder):
    """The frames in `folder` that have labels."""
    every = sorted(p for p in Path(folder).glob("*") if p.suffix.lower() in (".png", ".jpg"))
    paths = [path for path in every if (path.parent / "masks" / f"{path.stem}.png").exists()]
    if not paths:
        raise SystemExit(f"{folder} holds no frames (NAME.png, with masks/NAME.png and .json)")
    if len(paths) < len(every):
        print(f"{folder}: {len(every) - len(paths)} of {len(every)} frames have no labels")
    return paths


def read(path):
    """The frame as RGB, its class map, and its image boxes as (k, 4)."""
    mask_path, box_path = (path.parent / "masks" / f"{path.stem}.{end}" for end in ("png", "json"))
    if not box_path.exists():
        raise SystemExit(f"{box_path} is missing")
    rgb = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
    mask = cv2.imread(mask_path, cv2.IMREAD_UNCHANGED)
    if rgb is None:
        raise SystemExit(f"{path} is not an image")
    if mask is None or mask.shape != rgb.shape[:2] or mask.max() > IMAGE:
        raise SystemExit(f"{mask_path} must be one channel of classes 0 to 5, of its frame's size")
    try:
        boxes = np.array([(a, b, c, d) for a, b, c, d in json.loads(box_path.read_text())], float)
    except (ValueError, TypeError):
        raise SystemExit(f"{box_path} must be a list of [x0, y0, x1, y1]") from None
    return rgb, mask, boxes.reshape(-1, 4)


def write(path, rgb, mask, boxes):
    masks = path.parent / "masks"
    masks.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(masks / f"{path.stem}.png", mask)
    (masks / f"{path.stem}.json").write_text(json.dumps(np.round(boxes).astype(int).tolist()))
    cv2.imwrite(path, rgb[..., ::-1])


def shrink(rgb, mask, boxes, area):
    """The same labelled frame with at most `area` pixels."""
    scale = min(1, (area / mask.size) ** 0.5)
    size = round(mask.shape[1] * scale), round(mask.shape[0] * scale)
    rgb = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
    return rgb, cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT), boxes * scale


def compress(rgb, crf):
    """The frame after a round trip through H.264."""
    height, width = rgb.shape[:2]
    even = cv2.copyMakeBorder(rgb, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    encoder, decoder = (av.CodecContext.create(*how) for how in (("libx264", "w"), ("h264", "r")))
    encoder.height, encoder.width = even.shape[:2]
    encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, 30)
    encoder.thread_count = decoder.thread_count = 1
    encoder.options = {"crf": str(crf), "preset": "superfast"}
    packets = encoder.encode(av.VideoFrame.from_ndarray(even, "rgb24")) + encoder.encode(None)
    (frame,) = (frame for packet in [*packets, None] for frame in decoder.decode(packet))
    return np.ascontiguousarray(frame.to_ndarray(format="rgb24")[:height, :width])


def draw_pointer(rgb, size):
    """Draw a mouse pointer, `size` pixels tall, somewhere on the frame."""
    arrow = np.array([(0, 0), (0, 16), (4, 12), (7, 19), (9, 18), (7, 11), (12, 11)]) * size / 19
    corners = np.int32(arrow + np.array([random.uniform(0, side) for side in rgb.shape[1::-1]]))
    fill = random.choice([0, 255])
    cv2.fillPoly(rgb, [corners], (fill,) * 3, cv2.LINE_AA)
    cv2.polylines(rgb, [corners], True, (255 - fill,) * 3, 1, cv2.LINE_AA)
