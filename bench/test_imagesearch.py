"""A feedback round is fitting the SVM to 60 labels, scoring every vector, and taking the top 20."""

import functools
import os
import shutil
from pathlib import Path

import faiss
import numpy as np
import pytest
from PIL import Image, ImageOps
from sklearn.svm import SVC

from salfast.imagesearch import Collection, Index, index
from salfast.imagesearch.systems import State, Steps
from salfast.io.images import images_under
from salfast.nets import models, onnx_runtime

import inputs

faiss.omp_set_num_threads(1)
COUNT, WIDTH = 1_000_000, 512
SUBJECT = "1M x 512"
YES, NO = np.arange(20) * 1000, np.arange(1, 41)
LABELLED = np.r_[YES, NO]


@pytest.fixture(scope="module")
def collection():
    """Simulated unit vectors, row i near centre i % 1000."""
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((COUNT, WIDTH), np.float32)
    vectors.reshape(-1, 1000, WIDTH)[:] += rng.standard_normal((1000, WIDTH), np.float32)
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return Index.from_vectors(vectors, threads=1)


def top(scores):
    scores[LABELLED[len(scores) > LABELLED]] = -np.inf
    best = np.argpartition(-scores, 20)[:20]
    return best[np.argsort(-scores[best])].tolist()


@functools.cache
def exact(collection, kernel):
    model = collection.fit(YES, NO, kernel=kernel)
    return top(np.concatenate([model(part) for part in np.array_split(collection.vectors, 500)]))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_salfast(race, collection, kernel):
    rows, _ = race(
        f"{kernel} round", SUBJECT, "salfast", lambda: collection.rank(YES, NO, kernel=kernel)
    )
    assert rows.tolist() == exact(collection, kernel)


def test_numpy(race, collection):
    vectors, squares = collection.vectors, np.einsum("ij,ij->i", *[collection.vectors] * 2)

    def call():
        model, scores = collection.fit(YES, NO), np.empty(COUNT, np.float32)
        points, weights = model.points.astype(np.float32), model.weights.astype(np.float32)
        scaled, own = (
            np.float32(2 * model.gamma) * points.T,
            np.float32(model.gamma) * (points**2).sum(axis=1),
        )
        for start in range(0, COUNT, 2000):  # in pieces that stay in the cache
            t = vectors[start : start + 2000] @ scaled
            t -= own
            t -= np.float32(model.gamma) * squares[start : start + 2000, None]
            scores[start : start + 2000] = np.exp(t, out=t) @ weights
        return top(scores)

    assert race("rbf round", SUBJECT, "NumPy matrix product", call, target=5) == exact(
        collection, "rbf"
    )


def test_scikit_learn(race, collection):
    def call():
        svm = SVC(C=10, gamma=collection.gamma, class_weight="balanced")
        svm.fit(collection.vectors[LABELLED], np.isin(LABELLED, YES))
        return top(
            np.concatenate(
                [svm.decision_function(part) for part in np.array_split(collection.vectors, 100)]
            )
        )

    found = race("rbf round", SUBJECT, "scikit-learn", call, target=50, rounds=1)
    assert len(set(found) & set(exact(collection, "rbf"))) >= 19  # its fit stops at a tolerance


def test_faiss(race, collection):
    flat = faiss.IndexFlatIP(WIDTH)
    flat.add(collection.vectors)

    def call():
        normal = collection.fit(YES, NO, kernel="linear").points.astype(np.float32)
        return [
            row
            for row in flat.search(normal, 20 + len(LABELLED))[1][0].tolist()
            if row not in LABELLED
        ][:20]

    assert race("linear round", SUBJECT, "faiss flat", call, target=1.5) == exact(
        collection, "linear"
    )


class Numbered:
    """A collection whose images are named by their rows."""

    def __init__(self, index):
        self.index, self.names, self.find = index, range(COUNT), int


@pytest.mark.parametrize(
    ("system", "method"),
    [
        ("strategy", "svm"),
        ("goal", "svm"),
        *(("customised", m) for m in ("svm", "cosine", "cityblock")),
    ],
)
def test_a_click(race, collection, system, method):
    images = Numbered(collection)
    images.names = np.arange(COUNT).astype(str)
    state = State(
        system,
        round=1,
        method=method,
        examples=["0"],
        relevant=list(map(str, YES)),
        irrelevant=list(map(str, NO)),
    )
    after = race(
        "a click",
        f"{SUBJECT}, {system}, {method}",
        "salfast",
        lambda: Steps(images, state, None).after("start", {}),
    )
    assert len(after.shown) in (12, 20)


def photos():
    """Real images enlarged to 12 megapixels, with a sensor's noise: about 3 MB each."""
    folder = inputs.CACHE / "photos"
    if not os.environ.get("SALFAST_DATA"):
        pytest.skip("SALFAST_DATA is not set")
    if not (folder / "39.jpg").exists():
        folder.mkdir(parents=True, exist_ok=True)
        noise = np.random.default_rng(0).integers(0, 10, (3000, 4000, 1), np.uint8)
        for number, path in enumerate(
            images_under(Path(os.environ["SALFAST_DATA"], "images/outdoor")) * 2
        ):
            if number < 40:
                large = np.minimum(np.asarray(Image.open(path).resize((4000, 3000))), 245)
                Image.fromarray(large + noise).save(folder / f"{number:02d}.jpg", quality=92)
    return folder


def test_indexing(race, tmp_path):
    call = functools.partial(index, photos(), out := tmp_path / "out")
    race(
        "indexing",
        "40 JPEGs of 12 MP",
        "salfast",
        call,
        rounds=3,
        setup=lambda: shutil.rmtree(out, ignore_errors=True),
    )
    assert len(Collection(out)) == 40


@pytest.mark.parametrize("draft", [False, True])
def test_pillow_loop(race, draft, tmp_path):
    """Embeddings alone: no descriptors, thumbnails or files."""

    def call():
        session, vectors = (
            onnx_runtime.session("", models()["image-types"].path().read_bytes(), 1),
            [],
        )
        for path in images_under(photos()):
            with Image.open(path) as image:
                if draft:
                    image.draft("RGB", (224, 224))
                ImageOps.exif_transpose(image, in_place=True)
                small = image.convert("RGB").resize(
                    (224, 224), Image.Resampling.BILINEAR, reducing_gap=2
                )
            pixels = np.asarray(small, np.float32).transpose(2, 0, 1)[None] / 255
            vectors.append(session.run(["embedding"], {"pixels": pixels})[0][0])
        return np.array(vectors)

    peer = "Pillow and ONNX Runtime" + ", with draft()" * draft
    vectors = race("indexing", "40 JPEGs of 12 MP", peer, call, target=2, rounds=2)
    index(photos(), tmp_path)
    ours = Collection(tmp_path).index.vectors[:, : vectors.shape[1]]
    assert ((ours * vectors).sum(axis=1) / np.linalg.norm(vectors, axis=1)).min() > 0.95
