"""`analyse` and `predict`, which are what `salfast gain` calls."""

import itertools
import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import polars as pl

from salfast.errors import InputError, OptionError, OutputError, printable
from salfast.gain import tables as tabulated
from salfast.gain.evaluation import Evaluation, best_of, compare
from salfast.gain.features import GROUPS, Extraction, available, extract, joined
from salfast.gain.matrix import Encoding, closeness, refuse_leaks
from salfast.gain.model import MODEL_FILE, GainModel
from salfast.gain.outcome import TARGETS, outcome_of, target_named
from salfast.gain.scores import ID, own_column
from salfast.gain.study import Study, load_study
from salfast.gain.validation import Design, Settings
from salfast.io import results
from salfast.io.files import AnyPath
from salfast.io.folder import ResultFolder
from salfast.io.tables import name_of, read_table
from salfast.screen.blacklist import as_items

#: Raise this when the same inputs and settings give other tables.
ALGORITHM = 2
#: An own column that correlates with the target this well is refused.
LEAK_LIMIT = 0.9
_NEEDS = dict(zip(GROUPS, ("recordings", "saved pages", "logs", "--columns"), strict=True))
logger = logging.getLogger("salfast")


@dataclass
class Findings:
    evaluations: dict[str, Evaluation]
    """By set of features, such as "text+behaviour". Empty if the study has no scores."""
    tables: dict[str, pl.DataFrame]
    """As in docs/gain.md."""
    summary: dict[str, Any]
    notes: list[str]
    report: Path | None = None

    @property
    def best(self) -> Evaluation | None:
        return best_of(self.evaluations.values()) if self.evaluations else None


def analyse(
    study: AnyPath | None = None,
    out: AnyPath | None = None,
    *,
    features: str | Sequence[str] = (),
    target: str = "gain",
    weighting: str = "pages",
    language: str | None = None,
    device: str | None = None,
    format: str = "parquet",
    names: bool = False,
    progress: Callable[[str], None] | None = None,
    **options: Any,
) -> Findings:
    """From a study folder, or any part of it, to features, their evaluation and a model.

    Args:
        out: A folder for the tables, the model and a report.
        features: The sets to evaluate, such as "text" and "multimedia+text"; by default all.
        target: "gain", "normalised" or "post".
        weighting: Whether text features are the mean over "pages", or weighted by "time".
        language: "en" or "de"; by default each page's words decide.
        device: Where the nets run, as for `salfast.screen.screen`.
        names: Whether the reports name participants and their files.
        options: Those of `load_study` and of `Settings`.
    """
    stage, target = progress or (lambda name: None), target_named(target)
    results.check_export_format(format)
    settings = Settings(
        **{f.name: options.pop(f.name) for f in fields(Settings) if f.name in options}
    )
    reading = options.get("date_order"), options.get("encoding")
    screen_out = None if out is None else os.path.join(out, "screen")
    how = Extraction(weighting, language, screen_out, settings.workers, device, *reading, names)

    stage("checking the study")
    loaded = load_study(study, **options)
    homes = [
        os.path.dirname(os.path.abspath(p))
        for s in loaded.sources.values()
        if (p := name_of(s, ""))
    ]
    if out is not None and os.path.realpath(out) in map(os.path.realpath, homes):
        raise OutputError(
            out, "holds the study, whose files the tables could replace: use another folder"
        )
    sets = _sets(features, available(loaded))
    groups = [group for group in GROUPS if any(group in members for members in sets.values())]
    tests = _usable_tests(loaded, target)
    loaded.problems.announce()
    if tests is not None:  # before the recordings, which can take an hour
        _check_scores(loaded, tests, target, settings, "own" in groups)
    folder = None if out is None else ResultFolder.create(out, "gain")

    extracted = extract(loaded, groups, how, stage)
    table = joined(loaded.participants, [extracted[group] for group in groups])
    columns = {g: [c.name for c in extracted[g].drop("participant") if c.count()] for g in groups}
    table = table.select("participant", *map(table.get_column, itertools.chain(*columns.values())))
    if tests is not None:
        tests = _with_features(loaded, tests, table)
    loaded.problems.announce()
    if barren := [group for group in groups if not columns[group]]:
        raise InputError(study or "study", f"none of its {_NEEDS[barren[0]]} gives any feature")

    evaluations = {}
    if tests is not None:
        rows = tests.select("participant").join(table, "participant", maintain_order="left")
        inputs = {name: rows[[c for g in each for c in columns[g]]] for name, each in sets.items()}
        evaluations = compare(inputs, **_scores(tests, target), progress=stage, **asdict(settings))
    recipe = {
        "weighting": weighting,
        "language": language,
        "dictionary": loaded.dictionary and loaded.dictionary.digest,
        **loaded.urls.pieces,
    }
    for name, evaluation in evaluations.items():
        evaluation.model.recipe = recipe | {"columns": {g: columns[g] for g in sets[name]}}

    found = {} if tests is None else tabulated.of_evaluations(evaluations, tests, columns)
    found |= {"features": table, "problems": loaded.problems.table}
    found |= {"pages": extracted["pages"]} if "pages" in extracted else {}
    summary = tabulated.summary_of(evaluations, tests, loaded, columns)
    notes = _notes(loaded, tests, evaluations, settings)
    for note in notes:
        logger.warning("%s", note)
    findings = Findings(evaluations, found, summary, notes + loaded.problems.lines)
    if folder:
        from salfast.gain.report import write_report

        stage("writing")
        parameters = {"algorithm": ALGORITHM, "target": target, **asdict(settings), **recipe}
        del parameters["workers"]
        files = {MODEL_FILE: findings.best.model.to_bytes()} if findings.best else {}
        record = summary | {"notes": findings.notes}
        results.write_study(folder, found, loaded.sources, parameters, record, format, files)
        if not names:
            notes = notes[bool(loaded.unused) :] + loaded.problems.counts
        findings.report = write_report(
            folder, findings, parameters, findings.notes if names else notes
        )
    return findings


def predict(
    model: GainModel | AnyPath,
    sessions: AnyPath | None = None,
    *,
    screen_out: AnyPath | None = None,
    workers: int | None = None,
    device: str | None = None,
    progress: Callable[[str], None] | None = None,
    **options: Any,
) -> pl.DataFrame:
    """Predicts for new sessions: a study folder, which needs no scores, or a file of features.

    `model` may be a result folder or a saved model. `options` are those of `load_study`.
    """
    model = model if isinstance(model, GainModel) else GainModel.load(model)
    if not model.beats_baselines:
        logger.warning("These predictions may be worth nothing. %s", model.verdict)
    if sessions is not None and os.path.isfile(sessions):
        names = model.encoding.columns
        table = read_table(sessions, [*ID, *names], "features", options.get("encoding"))
        ids = table.filled(table.require("participant", ID)).alias("participant")
        return model.predict(pl.DataFrame([ids, *(own_column(table, name) for name in names)]))
    if not (recipe := model.recipe):
        raise OptionError("this model was fitted on a table of features, and needs one to predict")

    options |= {name: as_items(recipe[name]) for name in ("blacklist", "result_pages")}
    study = load_study(sessions, columns=recipe["columns"].get("own", ()), tested=False, **options)
    if lacking := [group for group in recipe["columns"] if group not in available(study)]:
        raise InputError(sessions or "sessions", f"the model needs {_NEEDS[lacking[0]]}")
    if "text" in recipe["columns"]:
        study.dictionary = study.dictionary if recipe["dictionary"] else None
        if recipe["dictionary"] != (study.dictionary and study.dictionary.digest):
            raise OptionError("dictionary: give the one with which the model was fitted")
    reading = options.get("date_order"), options.get("encoding")
    how = Extraction(recipe["weighting"], recipe["language"], screen_out, workers, device, *reading)
    study.problems.announce()
    extracted = extract(study, recipe["columns"], how, progress or (lambda name: None))
    study.problems.announce()
    return model.predict(joined(study.participants, [extracted[g] for g in recipe["columns"]]))


def _sets(asked: str | Sequence[str], there: list[str]) -> dict[str, tuple[str, ...]]:
    if not there:
        raise OptionError("there are no features: add logs, pages or recordings, or name --columns")
    sets = [each for n in range(len(there)) for each in itertools.combinations(there, n + 1)]
    if asked:
        sets = []
        for name in (
            n for item in ([asked] if isinstance(asked, str) else asked) for n in item.split(",")
        ):
            members = [
                part.strip().lower().replace("behavior", "behaviour") for part in name.split("+")
            ]
            for member in members:
                if member not in GROUPS:
                    raise OptionError(f"features: expected {', '.join(GROUPS)}, got {member!r}")
                if member not in there:
                    raise OptionError(f"features: {member} needs {_NEEDS[member]}")
            sets.append(tuple(group for group in GROUPS if group in members))
    return {"+".join(members): members for members in sets}


def _usable_tests(study: Study, target: str) -> pl.DataFrame | None:
    """In order of name, so that the order of the table's rows does not change the folds."""
    if study.scores is None:
        return None
    tests = study.scores.tests.sort("participant")
    tests = tests.drop_nulls(["pre", "post", *["topic"] * bool(tests["topic"].count())])
    at_ceiling = (pl.col("pre") == pl.col("max")).fill_null(False) & (target == "normalised")
    for name in tests.filter(at_ceiling)["participant"]:
        study.problems.add("full marks before the task give no normalised gain, so left out", name)
    return tests.filter(~at_ceiling)


def _with_features(study: Study, tests: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    known = table.filter(pl.any_horizontal(False, pl.exclude("participant").is_not_null()))
    for name in tests.join(known, "participant", "anti", maintain_order="left")["participant"]:
        study.problems.add("no features at all, so left out", name)
    return tests.join(known, "participant", "semi", maintain_order="left")


def _scores(tests: pl.DataFrame, target: str) -> dict[str, Any]:
    topics, top = (tests[name] if tests[name].count() else None for name in ("topic", "max"))
    scores = {"pre": tests["pre"], "post": tests["post"]}
    return scores | {"target": target, "topics": topics, "max_score": top}


def _check_scores(
    study: Study, tests: pl.DataFrame, target: str, settings: Settings, own: bool
) -> None:
    assert study.scores
    try:
        outcome = Design(outcome_of(**_scores(tests, target)), settings).outcome
        if own:
            rows = tests[["participant"]].join(
                study.scores.own, "participant", maintain_order="left"
            )
            refuse_leaks(rows, outcome, LEAK_LIMIT, "scores")
            encoding = Encoding.of(rows)
            if (r := closeness(encoding.apply(rows), outcome)) >= LEAK_LIMIT:
                names = ", ".join(map(repr, encoding.columns))
                cause = f"together, {names} nearly reproduce the {TARGETS[target]} (r = {r:.3f})"
                raise InputError("scores", f"{cause}: leave out those that come from the tests")
    except InputError as error:
        raise InputError(study.scores.name, error.cause) from None


def _notes(
    study: Study, tests: pl.DataFrame | None, evaluations: dict[str, Evaluation], settings: Settings
) -> list[str]:
    notes = [f"Not part of the study: {', '.join(map(printable, study.unused))}."] * bool(
        study.unused
    )
    if tests is None:
        return notes
    if not tests["max"].count():
        notes.append("No maximum score was given, so no score could be found too high.")
    if (folds := next(iter(evaluations.values())).folds) < settings.folds:
        notes.append(f"The study is too small for {settings.folds} folds, so there are {folds}.")
    return notes
