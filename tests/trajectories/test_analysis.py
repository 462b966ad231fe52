import dataclasses
import datetime as dt
import json
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from salfast import io
from salfast.errors import InputError, OptionError
from salfast.trajectories import analyse, simulate

QUICK = {"distances": "delta", "clusters": 2, "components": 1}


@pytest.fixture(scope="module")
def study():
    return vars(simulate.textbook(seed=1))


@pytest.fixture(scope="module")
def findings(study):
    return analyse(**study, distances="delta,dtw,hausdorff,edit", max_components=6)


def by(table, key):
    return {row[key]: row for row in table.to_dicts()}


def test_planted_groups_are_recovered_but_not_by_hausdorff(findings):
    rows = by(findings.tables["comparison"], "distance")
    for name in ("delta", "dtw", "edit", "markov"):
        assert (rows[name]["clusters"], rows[name]["adjusted_rand"] > 0.97) == (6, True), name
    assert rows["hausdorff"]["homogeneity"] < 0.6


def test_hausdorff_fails_for_the_papers_reasons(study):
    """Without the glances that govern it, it finds the three stretches, and still not the order."""
    usual = pl.len().over("page") > 50
    found = analyse(
        study["log"].filter(usual),
        graph=study["graph"],
        groups=study["groups"],
        distances="hausdorff",
        clusters=3,
        components=1,
    )
    pairs = (
        found.tables["sessions"].group_by("group").agg(pl.col("cluster_hausdorff").mode().first())
    )
    labels = pairs.sort("group")["cluster_hausdorff"].to_list()
    assert (labels[::2], len(set(labels))) == (labels[1::2], 3)


@pytest.mark.parametrize(
    "options", [{"method": "kmeans"}, {"sample": 100}, {"method": "kmeans", "sample": 100}]
)
def test_k_means_sampling_and_an_observed_graph(study, options):
    found = analyse(
        study["log"], groups=study["groups"], distances="delta", components=1, **options
    )
    assert found.tables["comparison"]["homogeneity"][0] > 0.95


def test_planted_effects_are_found_and_noise_is_not(findings):
    psi = findings.tables["correlations"].filter(indicator="psi")
    assert psi["n"].to_list() == [75] * 4
    assert (
        psi.filter(score="competency")
        .select((pl.col("high") < 0) & (pl.col("p_holm") < 0.05))
        .to_series()
        .all()
    )
    assert findings.tables["correlations"].filter(score="motivation")["p_holm"].min() > 0.05
    teachers, test = by(findings.tables["teachers"], "teacher"), findings.summary["teacher_test"]
    assert teachers["A"]["mean_psi"] < teachers["B"]["mean_psi"]
    assert (test["unit"], test["p"] < 0.05) == ("classes", True)


def test_a_window_finds_the_timetables_lessons(study, findings):
    found = analyse(**study | {"timetable": None}, lesson_window=2400, **QUICK)
    np.testing.assert_allclose(
        found.tables["lessons"]["mean_psi"], findings.tables["lessons"]["mean_psi"], 0.02
    )


def at(minute):
    return dt.datetime(2024, 3, 25, 9) + dt.timedelta(minutes=minute, microseconds=1)


SMALL = {
    "log": pl.DataFrame(
        [
            *[("ann", "a", at(0)), ("ann", "a", at(5)), ("ann", "b", at(10))],
            *[("bob", "a", at(0)), ("bob", "b", at(10))],
            *[("cy", "c", at(5)), ("cy", "b", at(15))],
            *[("ms t", "c", at(0)), ("ms t", "a", at(1)), ("new", "a", at(0))],
        ],
        ["user", "page", "time"],
        orient="row",
    ),
    "graph": pl.DataFrame({"page": list("abc")}),
    "roster": pl.DataFrame(
        {
            "user": ["ann", "bob", "cy", "ms t", "ill"],
            "class": "5a",
            "role": ["Student", None, "pupil", "Teacher", "pupil"],
        }
    ),
    "timetable": pl.DataFrame(
        {"class": "5a", "date": "25.3.2024", "start": ["9:00"], "end": "9:20"}
    ),
}


def test_indicators_worked_by_hand():
    # From minute 5 to 20, cy is 2, 1 and 0 pages from the other two, for five minutes each.
    found = analyse(**SMALL, last_dwell=3600, **QUICK)
    pupils = found.tables["pupils"].select("user", "psi", "pages_per_minute", "events_per_minute")
    assert pupils["user"].to_list() == ["ann", "bob", "cy"]
    np.testing.assert_allclose(
        pupils.drop("user"), [[0.5, 0.1, 0.15], [0.5, 0.1, 0.1], [1, 2 / 15, 2 / 15]], 1e-6
    )
    assert found.tables["lessons"].select("pupils", "mean_psi").row(0) == pytest.approx((3, 2 / 3))
    assert found.summary["dropped"] == {"staff": 2}
    assert found.tables["unmatched"]["id"].to_list() == ["ill", "new"]
    # From each one's own start, cy is 2 pages away for ten minutes of fifteen.
    own = analyse(**SMALL, last_dwell=3600, clock="start", **QUICK)
    assert own.tables["pupils"]["psi"][2] == pytest.approx(4 / 3)


def test_dwells():
    times = ["9:00", "9:00", "9:00", "9:01", "9:25"]
    rows = [
        (user, page, f"25.3.2024 {t}")
        for user in "xyz"
        for page, t in zip("abbca", times, strict=True)
    ]
    found = analyse(
        pl.DataFrame(rows, ["user", "page", "time"], orient="row"), dwell_cap=300, **QUICK
    )
    assert found.paths.pages[0].tolist() == [0, 1, 2, 0]
    assert found.paths.dwells[0].tolist() == [20, 40, 300, 20]
    assert found.summary["tied_share"] == 0.6


def test_clusters_that_follow_length_are_called_out():
    lengths = [3, 4, 30, 32] * 10
    rows = [
        (str(user), "abc"[(i + user) % 3], i) for user, n in enumerate(lengths) for i in range(n)
    ]
    found = analyse(
        pl.DataFrame(rows, ["user", "page", "time"], orient="row"), **QUICK | {"distances": "edit"}
    )
    assert any("merely follow session length" in note for note in found.notes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"roster": pl.DataFrame({"user": ["A. N."]})}, "roster: none of its ids"),
        ({"roster": pl.DataFrame({"user": ["ann"], "role": "parent"})}, "no known role"),
        ({"roster": None}, "needs a --roster"),
        ({"timetable": SMALL["timetable"].with_columns(date=pl.lit("26.3.2024"))}, "--timezone"),
        ({"timetable": SMALL["timetable"].with_columns(end=pl.lit("8:00"))}, "not after"),
        ({"scores": pl.DataFrame({"user": ["ann", "ann"], "x": [1, 2]})}, "several rows"),
        (
            {"scores": pl.DataFrame({"user": ["ann", "bob", "cy"], "x": ["1", "2", "l2"]})},
            "row 3: 'l2'",
        ),
        ({"min_pages": 5}, "clustering needs 3"),
    ],
)
def test_bad_inputs(change, message):
    with pytest.raises(InputError, match=message):
        analyse(**SMALL | QUICK | change)


@pytest.mark.parametrize(
    "option", [{"distances": "cosine"}, {"clusters": 21}, {"dwell_cap": 0}, {"format": "x"}]
)
def test_bad_options(option):
    with pytest.raises(OptionError, match=next(iter(option))):
        analyse(SMALL["log"], **option)


def test_the_folder_holds_the_latest_run_whatever_the_threads(study, out):
    first = analyse(out=out, **study, **QUICK, workers=1)
    report = first.report.read_bytes()
    analyse(SMALL["log"], out, **QUICK)
    assert (len(io.read_results(out, "sessions")), (out / "report/lessons.svg").exists()) == (
        5,
        False,
    )
    assert analyse(out=out, **study, **QUICK, workers=2).report.read_bytes() == report
    for name, table in first.tables.items():
        assert_frame_equal(io.read_results(out, name), table)
        assert_frame_equal(pl.read_parquet(out / f"{name}.parquet"), table)


def test_the_report_keeps_text_as_text_and_names_no_learner(study, out, browse):
    hostile = "=$x^$<img src=x onerror=alert(1)>\x01"
    profile = pl.format("/portfolio/{}?userid=4711", "user")
    opening = pl.col("session").is_first_distinct()
    log = study["log"].with_columns(page=hostile + pl.when(opening).then(profile).otherwise("page"))
    roster = study["roster"].with_columns(teacher=hostile + pl.col("teacher"))
    found = analyse(
        out=out, **study | {"log": log, "graph": None, "roster": roster}, **QUICK, format="csv"
    )
    page = browse(found.report)
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 7
    assert "<img src=x" in page.inner_text("body")
    assert "/portfolio/[learner]?userid=[learner]" in page.inner_text("body")
    for shown in (found.report, *out.glob("report/*.svg")):
        assert not re.search(r"pupil0|userid=4711", shown.read_text("utf-8"))
    assert pl.read_csv(out / "medoids.csv")["path"].str.starts_with("'=").all()


def test_names_are_shown_if_asked_for(out):
    found = analyse(simulate.textbook(1, 1).log, out, names=True, **QUICK)
    assert "<td>pupil00" in found.report.read_text("utf-8")


def test_lessons_past_their_limits(study, monkeypatch):
    ends = pl.datetime_range(pl.datetime(2018, 1, 1), pl.datetime(2020, 1, 1), "1d", eager=True)
    endless = pl.DataFrame({"start": "2017-01-01 08:00", "end": ends})
    with pytest.raises(OptionError, match="check the lessons' ends"):
        analyse(study["log"], timetable=endless)
    monkeypatch.setattr("salfast.trajectories.indicators.MAX_PUPILS", 24)
    with pytest.raises(OptionError, match="a lesson has 25 pupils"):
        analyse(**study)


def test_the_command(tmp_path, out):
    simulate.textbook(2, 2).write(tmp_path)
    command = [sys.executable, "-m", "salfast", "trajectories", tmp_path / "log.csv", "--out", out]
    files = [f"--{f.name}={tmp_path / f.name}.csv" for f in dataclasses.fields(simulate.Study)[1:]]
    done = subprocess.run(
        [*command, *files, "--json", "--hub", "", "--seed=0"], capture_output=True
    )
    assert json.loads(done.stdout)["sessions"] == 100, done.stderr
    done = subprocess.run([*command, "--page=title"], capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)


@pytest.mark.parametrize(
    "name", ["sofia_moodle_log", "udheit_moodle_log", "unito_pages", "unito_quiz"]
)
def test_real_logs(data, name):
    found = analyse(
        data / f"navigation/{name}.csv",
        max_clusters=5,
        max_components=3,
        sample=1000,
        lesson_window=3600,
    )
    assert all((dwells > 0).all() for dwells in found.paths.dwells)
    assert found.tables["lessons"]["mean_psi"].count() > 5
    assert [hub[:7] for hub in found.graph.hubs] == ["Course:"] * ("moodle" in name)
    assert np.quantile(found.graph.distances, 0.75) > 3
