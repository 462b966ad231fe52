"""Train LayoutNet on folders of labelled frames, or fine-tune an ONNX file of it."""

import argparse
import copy
import json
import random
import sys
import time
from pathlib import Path

import cv2
import frames
import net as nets
import numpy as np
import torch
from torch.nn import functional as F

sys.path.insert(0, str(Path(__file__).parents[1]))
from export import export

BATCH = 4
# (height, width) of a batch's crops. Whole frames teach where on a screen things usually are.
SHAPES = [(256, 448), (256, 448), (192, 672), (192, 672), (352, 352), (416, 672)]
CLASS_WEIGHTS = torch.tensor([1, 1.6, 1.6, 1.4, 1, 1])
IGNORED = 255
EDGE = 5  # pixels of input: a little over one cell of output, so that the band has no gaps


class FullPrecisionConv(torch.nn.Conv2d):
    """For strided or large depthwise filters, whose bfloat16 gradients are many times slower."""

    def forward(self, x):
        if x.dtype == torch.float32:  # no casts in the ONNX file
            return super().forward(x)
        with torch.autocast("cpu", enabled=False):
            return super().forward(x.float()).to(x.dtype)


def swap_pictures(rgb, mask, boxes, pictures):
    """Show other pictures in some of the image boxes."""
    for x0, y0, x1, y1 in random.sample(list(boxes.astype(int)), min(len(boxes), 3)):
        inside = mask[y0:y1, x0:x1] == frames.IMAGE
        if inside.size > 900 and inside.mean() > 0.97:
            picture = cv2.imread(random.choice(pictures), cv2.IMREAD_COLOR_RGB)
            if inside.shape[1] < picture.shape[1] / 2:
                picture = cv2.pyrDown(picture)
            rgb[y0:y1, x0:x1] = cv2.resize(picture, inside.shape[::-1])


def recolour(rgb):
    if random.random() < 0.12:
        rgb = 255 - rgb
    if random.random() < 0.3:
        rgb = np.ascontiguousarray(rgb[..., random.sample(range(3), 3)])
    if random.random() < 0.5:
        low, high = random.uniform(-10, 30), np.random.uniform(-8, 8, 3) + random.uniform(225, 262)
        ramp = np.linspace(0, 1, 256)[:, None] ** random.uniform(0.75, 1.35)
        rgb = cv2.LUT(rgb, (low + ramp * (high - low)).clip(0, 255).astype(np.uint8)[None])
    if random.random() < 0.1:  # a recording of low resolution
        scale = random.uniform(0.6, 0.9)
        small = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        rgb = cv2.resize(small, rgb.shape[1::-1])
    return rgb


def example(path, shape, pictures):
    """An augmented crop, with its classes and its image edges at the net's stride."""
    rgb, mask, boxes = frames.read(path)
    if pictures and random.random() < 0.5:
        swap_pictures(rgb, mask, boxes, pictures)
    scale = (frames.AREA / mask.size) ** 0.5 * random.uniform(0.9, 1.14)
    size = [round(side * scale * random.uniform(0.97, 1.03)) for side in mask.shape[::-1]]
    size = [
        max(side, least) if side > 0.85 * least else side
        for side, least in zip(size, shape[::-1], strict=True)
    ]
    boxes = boxes * np.tile(np.divide(size, mask.shape[::-1]), 2)
    # Averaging by area is slow, and differs little from interpolation at a scale near one.
    rgb = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if scale < 0.7 else cv2.INTER_LINEAR)
    mask = cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)
    edges = np.zeros_like(mask)
    for x0, y0, x1, y1 in boxes.round().astype(int).clip(0):
        edges[y0:y1, x0:x1] = 1
        edges[y0 + EDGE : max(y1 - EDGE, 0), x0 + EDGE : max(x1 - EDGE, 0)] = 0
    if random.random() < 0.5:
        frames.draw_pointer(rgb, random.uniform(8, 16))
    # Crops often touch a side of the frame, where menus are.
    spare = [max(0, have - want) for have, want in zip(mask.shape, shape, strict=True)]
    y, x = (int(np.clip(random.uniform(-0.4, 1.2), 0, 1) * room) for room in spare)

    def cut(array, fill):
        part = array[y : y + shape[0], x : x + shape[1]]
        lacking = shape[0] - part.shape[0], shape[1] - part.shape[1]
        return cv2.copyMakeBorder(
            part, 0, lacking[0], 0, lacking[1], cv2.BORDER_CONSTANT, value=[fill] * 3
        )

    cells = np.s_[nets.STRIDE // 2 :: nets.STRIDE, nets.STRIDE // 2 :: nets.STRIDE]
    return recolour(cut(rgb, 115)), cut(mask, IGNORED)[cells], cut(edges, 0)[cells]


def interest(path):
    """How often to draw a frame: more so with lists, or with menus below the browser's bars."""
    _, mask, _ = frames.read(path)
    lists, menus = np.mean(mask == frames.LIST), np.mean(mask[len(mask) // 4 :] == frames.MENU)
    return 1 + 1.5 * min(lists / 0.08, 1) + 1.5 * min(menus / 0.03, 1)


def loss_of(scores, edge_scores, classes, edges):
    """Cross entropy and soft IoU of the classes, and cross entropy of the edges."""
    known = (classes != IGNORED)[:, None]
    truth = (classes[:, None] == torch.arange(6)[:, None, None]).float()
    chances = scores.softmax(1) * known
    both = (chances * truth).sum((0, 2, 3))
    either = (chances + truth).sum((0, 2, 3)) - both
    slack = 0.004 * classes.numel()  # keeps a class that the batch lacks from swamping the rest
    loss = F.cross_entropy(scores, classes, CLASS_WEIGHTS, ignore_index=IGNORED)
    loss = loss + (1 - (both + slack) / (either + slack)).mean()
    weights = known[:, 0] * (0.25 + (classes == frames.IMAGE)) * (1 + 1.5 * edges)
    return loss + 2 * F.binary_cross_entropy_with_logits(edge_scores[:, 0], edges, weights)


def optimiser_for(net):
    """A function that steps at a given rate: Muon for dense filters, AdamW for the rest."""

    def matrix(filters):  # a view, since filters are stored channels last
        return filters.detach().permute(0, 2, 3, 1).view(len(filters), -1)

    dense = {p: matrix(p) for p in net.parameters() if p.ndim == 4 and min(p.shape[:2]) >= 16}
    optimisers = [
        torch.optim.Muon(dense.values(), weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([p for p in net.parameters() if p not in dense], fused=True),
    ]

    def step(rate):
        torch.nn.utils.clip_grad_norm_(net.parameters(), 3, foreach=True)
        for filters, view in dense.items():
            view.grad = matrix(filters.grad)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
        net.zero_grad()

    return step


def save(net, path):
    axes = {0: "n", 2: "rows", 3: "columns"}
    export(
        nets.fold(copy.deepcopy(net)).to(memory_format=torch.contiguous_format),
        torch.rand(1, 3, 128, 192),
        path,
        inputs={"pixels": {0: "n", 2: "h", 3: "w"}},
        outputs={"scores": axes, "edges": axes},
        metadata={"classes": json.dumps(frames.CLASSES), "area": str(frames.AREA)},
    )


def train(net, paths, pictures, args):
    """Train by the clock, and write the net every three minutes."""
    net = net.to(memory_format=torch.channels_last)
    for layer in net.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 0.02
        elif getattr(layer, "groups", 1) > 1 and (layer.stride[0] > 1 or layer.kernel_size[0] > 3):
            layer.__class__ = FullPrecisionConv
    step = optimiser_for(net)
    odds = np.cumsum([interest(path) for path in paths])  # also finds a bad file at once
    half = torch.cpu.get_capabilities().get("avx512_bf16", False)
    start, losses, minute = time.monotonic(), [], 0
    while minute < args.minutes:
        done = min(1, (time.monotonic() - start) / (60 * args.minutes))
        net.train(done < 0.7)  # batches are small, so end on the norms' fixed statistics
        shape = random.choice(SHAPES)
        drawn = random.choices(paths, cum_weights=odds, k=BATCH)
        batch = [example(path, shape, pictures) for path in drawn]
        rgb, classes, edges = (torch.tensor(np.stack(part)) for part in zip(*batch, strict=True))
        with torch.autocast("cpu", enabled=half):
            scores, rims = net(rgb.permute(0, 3, 1, 2) / 255)
        loss = loss_of(scores.float().contiguous(), rims.float(), classes.long(), edges.float())
        loss.backward()
        step(args.rate * min(len(losses) / 50, 1, (1 - done) / 0.9))
        losses.append(loss.item())
        if done == 1 or done * args.minutes > minute + 3:
            minute = done * args.minutes
            recent = np.mean(losses[-300:])
            print(f"minute {minute:.0f}, step {len(losses)}: loss {recent:.3f}", flush=True)
            save(net, args.out)
            if args.checkpoint:
                torch.save(net.state_dict(), args.checkpoint)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="frames, with their masks/")
    parser.add_argument("--out", type=Path, required=True, help="the ONNX file to write")
    parser.add_argument("--start", type=Path, help="the ONNX file to fine-tune")
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--rate", type=float, help="default: 1.5e-3, or 5e-5 with --start")
    parser.add_argument("--pictures", type=Path, help="a folder of pictures to swap in")
    parser.add_argument("--checkpoint", type=Path, help="a PyTorch file to keep and resume from")
    args = parser.parse_args()
    if args.out.exists():
        parser.error(f"{args.out} exists: choose another name")
    if args.minutes <= 0:
        parser.error("--minutes must be more than 0")
    args.rate = args.rate or (5e-5 if args.start else 1.5e-3)
    paths = [path for folder in args.folders for path in frames.find(folder)]
    cv2.setNumThreads(1)
    torch.set_flush_denormal(True)
    net = nets.from_onnx(args.start) if args.start else nets.Net(pretrained=True)
    if args.checkpoint and args.checkpoint.exists():
        net.load_state_dict(torch.load(args.checkpoint))
    train(net, paths, sorted(args.pictures.iterdir()) if args.pictures else [], args)


if __name__ == "__main__":
    main()
