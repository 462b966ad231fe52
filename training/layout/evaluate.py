"""Score an ONNX file on folders of labelled frames, through salfast's own LayoutNet."""

import argparse
import random
from collections import defaultdict
from pathlib import Path

import frames
import numpy as np
from scipy.optimize import linear_sum_assignment

from salfast.nets import LayoutNet

SMALLEST = 100  # the side of the smallest image that counts, at 1280×800


def matched(truth, found):
    """Which boxes of each set pair up, one to one, at an IoU of 0.5 or more."""
    a, b = truth[:, None], found[None]
    both = (
        (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(-1)
    )
    areas = [(box[..., 2:] - box[..., :2]).prod(-1) for box in (a, b)]
    close = both >= 0.5 * (sum(areas) - both)
    rows, columns = linear_sum_assignment(close, maximize=True)
    kept = close[rows, columns]
    return np.isin(range(len(truth)), rows[kept]), np.isin(range(len(found)), columns[kept])


def iou(confusion):
    hits = np.diag(confusion)
    with np.errstate(invalid="ignore"):
        return hits / (confusion.sum(0) + confusion.sum(1) - hits)


def shares_of(labels):
    return np.bincount(labels.ravel(), minlength=6) / labels.size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("net", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--crf", type=int, help="score the frames after H.264 at this quality")
    parser.add_argument("--steadiness", action="store_true", help="add noise and a mouse pointer")
    args = parser.parse_args()
    random.seed(0)
    net = LayoutNet(args.net)
    by_site, seen = defaultdict(lambda: np.zeros((6, 6))), defaultdict(list)
    for path in (path for folder in args.folders for path in frames.find(folder)):
        rgb, mask, boxes = frames.read(path)
        rgb = frames.compress(rgb, args.crf) if args.crf else rgb
        layout = net.analyse(rgb)
        pairs = np.bincount((6 * mask + layout.labels).ravel(), minlength=36).reshape(6, 6)
        by_site[path.stem.rpartition("-")[0]] += pairs / mask.size  # each frame counts alike
        seen["true"].append(shares_of(mask))
        seen["found"].append(layout.shares)
        found = np.array(layout.boxes, float).reshape(-1, 4)
        least = SMALLEST * (mask.size / (1280 * 800)) ** 0.5
        for name, group, hit in zip(
            ("recall", "precision"), (boxes, found), matched(boxes, found), strict=True
        ):
            seen[name] += list(hit[(group[:, 2:] - group[:, :2]).min(1) >= least])
        if args.steadiness:
            noisy = frames.compress(rgb, 30)
            frames.draw_pointer(rgb, least / 5)
            for name, other in (("H.264 at CRF 30", noisy), ("a mouse pointer", rgb)):
                seen[name].append(
                    100 * np.abs(np.subtract(net.analyse(other).shares, layout.shares)).max()
                )
    report(by_site, seen)


def report(by_site, seen):
    true, found = np.array(seen["true"]), np.array(seen["found"])
    overlaps = iou(sum(by_site.values()))
    print(f"{len(true)} frames, mean IoU {np.nanmean(overlaps):.3f}")
    print("class        IoU  correlation  true share  mean error (points)")
    for name, overlap, a, b in zip(frames.CLASSES, overlaps, true.T, found.T, strict=True):
        r = np.corrcoef(a, b)[0, 1] if a.std() and b.std() else np.nan
        print(
            f"{name:10} {overlap:5.3f} {r:12.3f} {a.mean():11.1%} {100 * abs(a - b).mean():11.2f}"
        )
    for name in ("precision", "recall"):
        print(f"box {name}: {sum(seen[name])} of {len(seen[name])}")
    for name in ("H.264 at CRF 30", "a mouse pointer"):
        if seen[name]:
            median, high = np.percentile(seen[name], [50, 95])
            print(f"{name} moves a share by {median:.2f} points (95th percentile {high:.2f})")
    for site, confusion in by_site.items():
        print(
            f"{site:32} {confusion.sum():4.0f} frames, IoU", *(f"{v:.2f}" for v in iou(confusion))
        )


if __name__ == "__main__":
    main()
