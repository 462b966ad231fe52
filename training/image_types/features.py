"""The frozen backbone's features for several views of each picture, computed once."""

import functools
import random
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from model import Features
from PIL import Image
from screen import SIDE, as_recorded, to_pixels, vary

sys.path.append(str(Path(__file__).parents[1]))
from export import export


def features_of(work, file, views):
    """(views, features). View 0 is the clean picture, 1 is as recorded, and later ones vary it."""
    cache = work / "features" / file.relative_to(work).with_suffix(".npy")
    rows = list(np.load(cache)) if cache.exists() else []
    if len(rows) < views:
        picture = Image.open(file)
        for view in range(len(rows), views):
            seeded = random.Random(f"{file.name} {view}")
            seen = vary(picture, seeded) if view > 1 else picture
            seen = as_recorded(seen, seeded) if view else seen
            rows.append(_backbone(work).run(None, {"pixels": to_pixels(seen)})[0][0])
        cache.parent.mkdir(parents=True, exist_ok=True)
        np.save(cache, np.array(rows, np.float16))
    return np.array(rows[:views], np.float16)


@functools.cache
def _backbone(work):
    path, example = work / "backbone.onnx", torch.rand(1, 3, SIDE, SIDE)
    export(Features(), example, path, inputs={"pixels": {}}, outputs={"features": {}}, metadata={})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    return onnxruntime.InferenceSession(path, options)
