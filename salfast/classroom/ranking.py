"""Scores for all clips from the labels of some, quickly enough to follow each label."""

from collections import OrderedDict
from collections.abc import Mapping

import numpy as np

from salfast.learn import bags as mil
from salfast.learn.bags import Bags, Floats

#: On the fixed scales, shots of different kinds lie about 2 apart.
GAMMA = 0.5
ALPHA = 0.1
#: A model learns from no more than the latest so many labels.
MOST_LABELS = 1000
_CACHE_BYTES = 1 << 30


class Ranker:
    """`learn.MILClassifier`'s model, with each labelled clip's likeness to all clips kept."""

    def __init__(self, bags: Bags) -> None:
        self.bags = bags
        self._cache: OrderedDict[int, Floats] = OrderedDict()
        self._bytes = 0

    def likeness(self, clip: int) -> Floats:
        if clip not in self._cache:
            self._cache[clip] = self.bags.likeness(self.bags[clip])
            self._bytes += self._cache[clip].nbytes
            while self._bytes > _CACHE_BYTES and len(self._cache) > 1:
                self._bytes -= self._cache.popitem(last=False)[1].nbytes
        self._cache.move_to_end(clip)
        return self._cache[clip]

    def fit(self, labels: Mapping[int, bool]) -> "Fit":
        return Fit(self, dict(list(labels.items())[-MOST_LABELS:]))


class Fit:
    """With labels of both kinds, a positive score predicts a yes. With one kind, clips are ranked
    by how like or unlike those they are.
    """

    def __init__(self, ranker: Ranker, labels: dict[int, bool]) -> None:
        self._ranker, self._clips = ranker, np.array(list(labels), np.int64)
        targets = np.where(list(labels.values()), 1.0, -1.0)[:, None]
        self.learned = len(set(labels.values())) == 2
        bags = ranker.bags
        if self.learned:
            among = [ranker.likeness(clip).take(self._clips, axis=1) for clip in labels]
            self._model = mil.fit(among, bags.extremes[self._clips], targets, "both", ALPHA)
        else:
            weights = [
                np.eye(1, 1 + bags.sizes[clip]) * target / len(labels)
                for clip, target in zip(labels, targets, strict=True)
            ]
            self._model = mil.Model(weights, np.zeros((1, bags.extremes.shape[1])), np.zeros(1))

    def scores(self) -> Floats:
        likenesses = map(self._ranker.likeness, self._clips.tolist())
        return np.asarray(self._model.scores(likenesses, self._ranker.bags.extremes)[0])

    def shot_scores(self, clip: int) -> Floats:
        """The score that each shot of a clip would have as a clip by itself."""
        bags = self._ranker.bags
        shots = Bags.of(list(bags[clip][:, None]), bags.gamma)
        likenesses = (shots.likeness(bags[other]) for other in self._clips.tolist())
        return np.asarray(self._model.scores(likenesses, shots.extremes)[0])
