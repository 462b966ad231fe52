"""Print the model card's figures for the net that salfast ships. It needs salfast, not PyTorch."""

import random
import sys
from pathlib import Path

import numpy as np
from gather import CLASSES, labelled
from PIL import Image
from scipy.stats import binomtest
from screen import as_recorded
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix

from salfast.nets import ImageTypeNet

FOLDERS = {
    "indoor": "indoor_photo",
    "map": "map",
    "outdoor": "outdoor_photo",
    "diagram": "technical_drawing",
    "chart": "information_visualisation",
}
CALTECH = "chandelier elephant ferry lamp pizza strawberry sunflower".split()


def evaluate(work, images):
    net = ImageTypeNet()
    files, chances = labelled(work, "validation")
    report("Validation", net, files, chances.argmax(1))
    files, chances = labelled(work, "test")
    truth = list(chances.argmax(1))
    for folder, name in FOLDERS.items():
        found = sorted((images / folder).glob("*.jpg"))
        files += found
        truth += [CLASSES.index(name)] * len(found)
    report("Test", net, files, np.array(truth))
    few_shot(net, images)


def report(title, net, files, truth):
    clean = [Image.open(file) for file in files]
    seeded = random.Random(0)
    recorded = [as_recorded(picture, seeded) for picture in clean]
    sources = np.array([file.parent.name for file in files])
    for condition, pictures in ("clean", clean), ("as recorded", recorded):
        said = net.predict_proba([np.asarray(picture) for picture in pictures]).argmax(1)
        right = said == truth
        mean = np.mean([right[truth == index].mean() for index in range(len(CLASSES))])
        print(f"\n{title}, {condition}: {_share(right)}; mean over classes {mean:.1%}")
        print(f"without infographics: {_share(right[truth != CLASSES.index('infographic')])}")
        for index, row in enumerate(confusion_matrix(truth, said)):
            print(f"{CLASSES[index]:26} {row} {_share(right[truth == index])}")
        for source in np.unique(sources):
            print(f"  {source:24} {_share(right[sources == source])}")


def few_shot(net, images, draws=100):
    """Teach seven unrelated classes from a few examples each, and test on the other images."""
    folders = [sorted((images / name).glob("*.jpg")) for name in CALTECH]
    vectors = np.array([net.embed([np.asarray(Image.open(f)) for f in files]) for files in folders])
    generator, classes = np.random.default_rng(0), np.arange(len(CALTECH))
    for shots in 1, 5, 10:
        scores = []
        for _ in range(draws):
            shuffled = np.array([generator.permutation(rows) for rows in vectors])
            taught, tested = np.vstack(shuffled[:, :shots]), np.vstack(shuffled[:, shots:])
            model = LogisticRegression(C=30).fit(taught, classes.repeat(shots))
            scores.append(model.score(tested, classes.repeat(vectors.shape[1] - shots)))
        print(f"{shots} examples a class: {np.mean(scores):.1%}, SD {np.std(scores):.1%}")


def _share(right):
    low, high = binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson")
    return f"{right.sum()}/{len(right)} = {right.mean():.1%} ({low:.0%} to {high:.0%})"


if __name__ == "__main__":
    evaluate(*map(Path, sys.argv[1:]))
