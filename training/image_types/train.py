"""Fit the head, report on the validation sources, and write the ONNX file."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from features import export, features_of
from gather import CLASSES, labelled
from model import Head, ImageTypeNet
from PIL import Image
from screen import to_pixels

EPOCHS, BATCH = 12, 256
RENDERED_WEIGHT = 0.5  # of a rendered picture, against a real one
VIEWS = 4


def train(work, path):
    features, targets, weights = training_set(work)
    head = fit(features, targets, weights)
    files, chances = labelled(work, "validation")
    recorded = _tensor([features_of(work, file, 2)[1] for file in files])
    truth, right = chances.argmax(1), head(recorded).argmax(1).numpy() == chances.argmax(1)
    for index, name in enumerate(CLASSES):
        print(f"{name:26} {right[truth == index].mean():.1%} of {(truth == index).sum()}")
    export(
        ImageTypeNet(head),
        torch.from_numpy(to_pixels(Image.open(files[0]))),
        path,
        inputs={"pixels": {0: "n"}},
        outputs={"scores": {0: "n"}, "embedding": {0: "n"}},
        metadata={"classes": json.dumps(CLASSES)},
        half=True,
        tolerance=0.05,
    )


def training_set(work):
    """Features (pictures, views, d), each picture's class probabilities, and its weight."""
    files, chances = labelled(work, "train")
    rendered = sorted(work.glob("rendered/*/*.jpg"))
    certain = np.eye(len(CLASSES))[[CLASSES.index(file.parent.name) for file in rendered]]
    weights = [1] * len(files) + [RENDERED_WEIGHT] * len(rendered)
    features = [features_of(work, file, VIEWS) for file in files + rendered]
    return _tensor(features), _tensor([*chances, *certain]), _tensor(weights)


def fit(features, targets, weights, seed=0):
    torch.manual_seed(seed)
    head = Head(features.flatten(0, 1), len(CLASSES))
    weights = weights * (targets / (weights @ targets)).sum(1)  # each class is drawn as often
    steps = EPOCHS * features.shape[0] * features.shape[1] // BATCH
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-3, total_steps=steps)
    for _ in range(steps):
        chosen = torch.multinomial(weights, BATCH, replacement=True)
        scores = head(features[chosen, torch.randint(features.shape[1], (BATCH,))])
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(scores, targets[chosen]).backward()
        optimiser.step()
        schedule.step()
    return head.eval()


def _tensor(rows):
    return torch.from_numpy(np.array(rows, np.float32))


if __name__ == "__main__":
    train(Path(sys.argv[1]), sys.argv[2])
