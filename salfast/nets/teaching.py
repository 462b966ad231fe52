"""A study's own image types, from a folder of examples for each."""

import logging
import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from threadpoolctl import threadpool_limits

from salfast.errors import InputError, cause_of
from salfast.io import images
from salfast.io.files import AnyPath
from salfast.nets.image_types import ImageTypeNet, OwnTypes
from salfast.nets.vision import MAX_CLASSES

LEAST_EXAMPLES = 3
_READ_SIDE = 256


def teach(
    examples: AnyPath,
    out: AnyPath | None = None,
    *,
    device: str | None = None,
    threads: int | None = None,
) -> OwnTypes:
    """Fits a classifier to the images under `examples`, whose folders are the classes.

    It is saved as `out`, a .npz file, if that is given. Unreadable images are named on the logger
    "salfast" and left out.
    """
    if out is not None and not os.fspath(out).lower().endswith(".npz"):
        raise InputError(out, "the classifier's name must end in .npz")
    net = ImageTypeNet(device=device, threads=threads)
    folders = _class_folders(Path(examples))
    found = [_embedded(net, folder) for folder in folders]
    vectors = np.concatenate(found)
    labels = np.repeat(np.arange(len(found)), [len(part) for part in found])
    # Copies of one image stay in one fold, or the estimate would flatter.
    groups = np.unique(vectors, axis=0, return_inverse=True)[1].ravel()
    distinct = [len(set(groups[labels == index])) for index in range(len(found))]
    if (fewest := min(distinct)) < LEAST_EXAMPLES:
        cause = f"a class needs at least {LEAST_EXAMPLES} different images, and this has {fewest}"
        raise InputError(folders[distinct.index(fewest)], cause)

    model = LogisticRegression(C=30, class_weight="balanced", max_iter=300)
    folds = StratifiedGroupKFold(min(5, fewest), shuffle=True, random_state=0)
    with threadpool_limits(net.net.threads):
        guesses = cross_val_predict(model, vectors, labels, groups=groups, cv=folds)
        model.fit(vectors, labels)
    weights, bias = model.coef_, model.intercept_
    if len(folders) == 2:  # scikit-learn then keeps the second class's odds alone
        weights, bias = np.vstack([0 * weights, weights]), np.append(0, bias)
    types = OwnTypes(
        classes=[folder.name for folder in folders],
        weights=weights.astype(np.float32),
        bias=bias.astype(np.float32),
        net=net.net.checksum,
        examples=[len(part) for part in found],
        recall=recall_score(labels, guesses, average=None).tolist(),
    )
    if out is not None:
        types.save(out)
    return types


def _class_folders(root: Path) -> list[Path]:
    try:
        folders = sorted(p for p in root.iterdir() if p.is_dir() and not images.is_hidden(p.name))
    except OSError as error:
        raise InputError(root, cause_of(error)) from None
    if not 2 <= len(folders) <= MAX_CLASSES:
        cause = f"expected a folder of images for each of 2 to {MAX_CLASSES} classes"
        raise InputError(root, f"{cause}, found {len(folders)}")
    return folders


def _embedded(net: ImageTypeNet, folder: Path) -> NDArray[np.float32]:
    vectors = []
    for path in images.images_under(folder):
        try:
            vectors.append(net.embed([images.read_image(path, at_least=_READ_SIDE)]))
        except InputError as error:
            logging.getLogger("salfast").warning("%s; left out", error)
    if not vectors:
        raise InputError(folder, "the folder holds no readable image")
    return np.concatenate(vectors)
