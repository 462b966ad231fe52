"""How well a coder's labels can be learned, and what reordering gains, as in the paper."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from salfast.classroom.coding import Coding
from salfast.classroom.ranking import Ranker
from salfast.errors import InputError, OptionError
from salfast.io import results
from salfast.io.database import name_of
from salfast.io.files import AnyPath
from salfast.learn.bags import Bags

LEAST_LABELS = 8
#: The minutes of labelling before the queue is reordered. The paper has the first.
MINUTES = 10, 30, 60
VIEWING_MINUTES = 10
ALL = "(all)"
Indices = NDArray[np.int64]


@dataclass
class Evaluation:
    concept: str
    splits: int
    accuracy: pl.DataFrame
    """coder, course, labels, positive, accuracy, sd, majority, held_out, held_out_majority."""
    agreement: pl.DataFrame
    """course, coders, clips, kappa, low, high."""
    curve: pl.DataFrame
    """coder, labels, accuracy, sd, majority."""
    productivity: pl.DataFrame
    """coder, minutes, random, reordered, sd, gain."""
    notes: list[str]
    report: Path | None = None


class _Labelled:
    """One coder's clips."""

    def __init__(self, coding: Coding, labels: dict[int, bool]) -> None:
        collection, clips = coding.collection, sorted(labels)
        self.y = np.array([labels[clip] for clip in clips])
        spans = [collection.spans[clip] for clip in clips]
        self.lessons = np.array([span.lesson for span in spans])
        self.courses = np.array([collection.lessons[span.lesson].course for span in spans])
        self.minutes = np.median([span.end - span.start for span in spans]) / 60_000
        self.ranker = Ranker(
            Bags.of([collection.bags[clip] for clip in clips], collection.bags.gamma)
        )

    def scores(self, train: Indices) -> NDArray[np.float64]:
        return self.ranker.fit(
            dict(zip(train.tolist(), self.y[train].tolist(), strict=True))
        ).scores()

    def hits(self, train: Indices, test: Indices) -> tuple[float, float]:
        """The accuracy of the model, and of the label that is commonest in training."""
        usual = self.y[train].mean()
        majority = 0.5 if usual == 0.5 else (self.y[test] == (usual > 0.5)).mean()
        if usual in (0, 1):
            return majority, majority
        return ((self.scores(train)[test] > 0) == self.y[test]).mean(), majority


def evaluate(
    folder: AnyPath,
    concept: str = "useful",
    *,
    splits: int = 100,
    seed: int = 0,
    names: bool = False,
) -> Evaluation:
    """Evaluates all coders' labels for a concept, and writes evaluation.html and its tables.

    Without `names`, the report gives courses by pseudonym.
    """
    from salfast.classroom.evaluation_report import write_report

    if not 2 <= splits <= 10_000 or seed < 0:
        raise OptionError(f"expected 2 to 10,000 splits and a seed from 0, got {splits} and {seed}")
    concept, notes = name_of("concept", concept), []
    rows: dict[str, list[tuple[object, ...]]] = defaultdict(list)
    with Coding(folder) as coding:
        everything = coding.store.current(concept=concept)
        coders = {
            coder: coding.labels(coder, concept) for coder in sorted({x.coder for x in everything})
        }
        if not coders:
            raise InputError(folder, f"nobody has labelled a clip for {concept!r}")
        if lost := len(everything) - sum(map(len, coders.values())):
            notes.append(f"{lost:,} labels are of lessons that are no longer in the folder.")
        for coder, labels in coders.items():
            if len(labels) < LEAST_LABELS or len(set(labels.values())) < 2:
                needed = f"{LEAST_LABELS} with both answers are needed"
                notes.append(f"{coder} has {len(labels)} labels, and {needed}.")
                continue
            data, rng = _Labelled(coding, labels), np.random.default_rng(seed)
            for name, study in (
                ("accuracy", _accuracy),
                ("curve", _curve),
                ("productivity", _productivity),
            ):
                rows[name] += [(coder, *row) for row in study(data, splits, rng)]
        if any(label.source == "queue" for label in everything):
            notes.append(
                "Some labels were given in the queue's order, so they hold more useful clips "
                "than the lessons do. Accuracy describes the labelled clips, and the gain is "
                "likely to be larger."
            )
        numbers = coding.collection.numbers
        sample = {
            *coding.sample.tolist(),
            *(numbers.get(x.span) for x in everything if x.source == "sample"),
        }
        rows["agreement"] = list(_agreement(coding, coders, sample, seed, notes))
    tables = {
        name: pl.DataFrame(rows[name], schema, orient="row").fill_nan(None)
        for name, schema in _SCHEMAS.items()
    }
    store = coding.collection.folder
    for name, table in tables.items():
        rest = results.read_total(store, name)
        others = [] if rest is None else [rest.filter(pl.col("concept") != concept)]
        own = table.with_columns(concept=pl.lit(concept))
        results.write_total(store, name, pl.concat([*others, own]))
    found = Evaluation(concept, splits, **tables, notes=notes, report=None)
    courses = {lesson.course for lesson in coding.collection.lessons.values()}
    found.report = write_report(store, found, set() if names else courses)
    return found


def _floats(names: str) -> dict[str, type]:
    return dict.fromkeys(names.split(), float)


_SCHEMAS: dict[str, dict[str, type]] = {
    "accuracy": {"coder": str, "course": str, "labels": int}
    | _floats("positive accuracy sd majority held_out held_out_majority"),
    "agreement": {"course": str, "coders": int, "clips": int} | _floats("kappa low high"),
    "curve": {"coder": str, "labels": int} | _floats("accuracy sd majority"),
    "productivity": {"coder": str, "minutes": int} | _floats("random reordered sd gain"),
}


def _accuracy(
    data: _Labelled, splits: int, rng: np.random.Generator
) -> Iterator[tuple[object, ...]]:
    courses = np.unique(data.courses).tolist()
    for course in [*courses, ALL] if len(courses) > 1 else [ALL]:
        clips = np.flatnonzero((data.courses == course) | (course == ALL))
        if len(clips) < LEAST_LABELS:
            continue
        halves = np.array(
            [data.hits(*np.array_split(rng.permutation(clips), 2)) for _ in range(splits)]
        )
        # Clips of one lesson look alike, so half splits flatter what a new lesson would get.
        lessons, held_out = rng.permutation(np.unique(data.lessons[clips])), np.full(2, np.nan)
        if len(lessons) > 1:
            folds = [
                np.isin(data.lessons[clips], part)
                for part in np.array_split(lessons, min(len(lessons), 10))
            ]
            hits = [data.hits(clips[~fold], clips[fold]) for fold in folds]
            held_out = np.average(hits, axis=0, weights=[fold.sum() for fold in folds])
        mean, majority = halves.mean(axis=0)
        yield (
            course,
            len(clips),
            data.y[clips].mean(),
            mean,
            halves[:, 0].std(ddof=1),
            majority,
            *held_out,
        )


def _curve(data: _Labelled, splits: int, rng: np.random.Generator) -> Iterator[tuple[object, ...]]:
    most = len(data.y) * 3 // 4
    for size in sorted(
        {*(n for n in (2, 4, 8, 12, 16, 24, 32, 64, 128, 256) if n < most), min(most, 512)}
    ):
        hits = np.array(
            [data.hits(*np.split(rng.permutation(len(data.y)), [size])) for _ in range(splits)]
        )
        yield size, hits[:, 0].mean(), hits[:, 0].std(ddof=1), hits[:, 1].mean()


def _productivity(
    data: _Labelled, splits: int, rng: np.random.Generator
) -> Iterator[tuple[object, ...]]:
    """A clip that is begun within the time counts as seen."""
    viewed = int(np.ceil(VIEWING_MINUTES / data.minutes))
    for minutes in MINUTES:
        labelled = int(np.ceil(minutes / data.minutes))
        if labelled + 2 * viewed <= len(data.y):
            seen = []
            for _ in range(splits):
                train, rest = np.split(rng.permutation(len(data.y)), [labelled])
                best = rest[np.argsort(-data.scores(train)[rest], kind="stable")[:viewed]]
                seen.append(data.y[best].sum())
            chance = viewed * data.y.mean()
            yield minutes, chance, np.mean(seen), np.std(seen, ddof=1), np.mean(seen) / chance


def fleiss_kappa(yes: NDArray[np.int64], coders: int) -> NDArray[np.float64]:
    """From how many of `coders` said yes to each clip, along the last axis. NaN if all is alike.

    >>> float(fleiss_kappa(np.array([3, 0, 2, 1]), 3).round(3))
    0.333
    """
    share = yes.mean(axis=-1) / coders
    disagreeing = (yes * (coders - yes)).mean(axis=-1) / (coders * (coders - 1))
    with np.errstate(invalid="ignore"):
        return np.asarray(1 - disagreeing / (share * (1 - share)))


def _agreement(
    coding: Coding,
    coders: dict[str, dict[int, bool]],
    sample: set[int | None],
    seed: int,
    notes: list[str],
) -> Iterator[tuple[object, ...]]:
    """Only the random sample counts: coders' queues differ, and each favours its coder's yeses."""
    seen = {coder: sample.intersection(labels) for coder, labels in coders.items()}
    most = max(map(len, seen.values()))
    rated = [coder for coder, clips in seen.items() if 2 * len(clips) >= most]
    shared = sorted(
        clip for clip in set.intersection(*(seen[coder] for coder in rated)) if clip is not None
    )
    if len(rated) < 2 or len(shared) < 4:
        notes.append(
            "Agreement needs two coders who have labelled the same four clips of the random sample."
        )
        return
    if others := [coder for coder in coders if coder not in rated]:
        notes.append(
            f"Agreement leaves out {', '.join(others)}, who labelled too little of the sample."
        )
    yes = np.array([sum(coders[coder][clip] for coder in rated) for clip in shared])
    collection = coding.collection
    courses = np.array(
        [collection.lessons[collection.spans[clip].lesson].course for clip in shared]
    )
    for course in [*np.unique(courses).tolist(), ALL] if len(set(courses)) > 1 else [ALL]:
        if len(counts := yes[(courses == course) | (course == ALL)]) >= 4:
            draws = fleiss_kappa(
                np.random.default_rng(seed).choice(counts, (2000, len(counts))), len(rated)
            )
            draws = draws[~np.isnan(draws)]
            interval = np.quantile(draws, [0.025, 0.975]) if len(draws) else [np.nan] * 2
            yield (
                course,
                len(rated),
                len(counts),
                float(fleiss_kappa(counts, len(rated))),
                *interval,
            )
