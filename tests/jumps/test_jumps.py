import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from salfast import io
from salfast.errors import InputError
from salfast.jumps import Suggester, analyse, complete_jumps, segments, simulate, training
from salfast.jumps.suggester import FM

COLUMNS = ["user", "video", "time", "action", "position", "target"]


def jumps_of(*seeks):
    rows = [("a", "v", time, "seek", position, target) for time, position, target in seeks]
    return (
        complete_jumps(pl.DataFrame(rows, COLUMNS, orient="row"))
        .select("start", "end", "clicks")
        .rows()
    )


def test_the_papers_two_patterns():
    assert jumps_of((0, 100, 90), (3, 93, 80), (8, 85, 60)) == [(100, 60, 3)]
    assert jumps_of((0, 100, 20), (2, 22, 60)) == [(100, 60, 2)]
    assert jumps_of((0, 100, 90), (6, 96, 80)) == [(100, 90, 1), (96, 80, 1)]
    assert jumps_of((0, 100, 20), (2, 22, 150)) == []


@given(
    st.lists(
        st.tuples(
            st.sampled_from("ab"),
            st.sampled_from("vw"),
            st.integers(0, 30),
            st.sampled_from(["seek", "seek", "play"]),
            st.integers(0, 9),
            st.integers(0, 9),
        ),
        min_size=1,
    )
)
def test_against_the_automaton_step_by_step(rows):
    searches, latest = [], {}
    for user, video, time, action, position, target in sorted(rows, key=lambda row: row[2]):
        if action == "seek":
            if time - latest.get((user, video), (-99,))[0] > 5:
                searches.append(search := [user, video, position, None, 0])
            else:
                search = latest[user, video][1]
            search[3:], latest[user, video] = (target, search[4] + 1), (time, search)
    found = complete_jumps(pl.DataFrame(rows, COLUMNS, orient="row"))[:, :5].rows()
    assert sorted(found) == sorted(tuple(s) for s in searches if s[3] < s[2])


def test_segments_maximise_the_harmonic_mean_and_snap_to_sentences():
    jumps = pl.DataFrame({"v": 0, "start": [35.0, 95], "end": [25.0, 65]})
    videos, starts, ends = jumps.to_numpy().T
    # At 40 s, one jump of two leaves its segment, and all three segments are touched.
    rates = segments.harmonic_mean_of_rates(
        videos.astype(int), starts, ends, np.array([120.0]), np.array([40.0])
    )
    assert rates == pytest.approx(2 * 0.5 / 1.5)
    assert segments.divide(jumps, np.array([120.0]), {}).starts[:4].tolist() == [0, 30, 60, 90]
    assert segments.divide(jumps, np.array([120.0]), {0: [1, 27, 34, 108]}).starts[:4].tolist() == [
        0,
        27,
        60,
        90,
    ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("jumps")


@pytest.fixture(scope="module")
def findings(folder):
    return analyse(out=folder, **simulate.course(seed=1))


def hits(findings):
    return dict(findings.tables["ranking"].filter(n=1).select("method", "hits").rows())


def test_with_habits_the_machine_beats_all_users_by_the_papers_margin(findings):
    assert findings.suggester.method == FM
    assert hits(findings)[FM] > hits(findings)["all users"] + 0.039
    assert findings.tables["ablation"].sort("change").row(0, named=True)["without"] == "user"
    assert findings.summary["clicks_per_jump"] == pytest.approx(2.6, abs=0.1)
    calibration = findings.tables["calibration"].filter(pl.col("candidates") > 300)
    assert (calibration["predicted"] - calibration["observed"]).abs().max() < 0.06


@pytest.mark.parametrize("seed", [1, 2])
def test_without_habits_it_claims_nothing(seed):
    found = analyse(**simulate.course(habits=False, seed=seed))
    assert found.suggester.method == "all users"
    assert "does not clearly beat" in found.notes[0]


def test_planted_differences_between_courses(findings):
    groups = findings.tables["groups"].filter(measure="jumps per viewing")
    assert groups["mean"][1] > groups["mean"][0] * 1.3
    assert groups["p"][0] < 1e-6


def test_the_test_part_shapes_nothing(monkeypatch):
    seen, build = [], training.Basis.of
    monkeypatch.setattr(
        training.Basis,
        "of",
        lambda jumps, setup: seen.append(jumps["time"].max()) or build(jumps, setup),
    )
    jumps = analyse(simulate.course(users=30)["log"]).tables["jumps"]
    assert (jumps["time"] <= seen[0]).mean() == pytest.approx(0.7, abs=0.01)


def test_suggestions_are_personal_and_survive_saving(findings, folder):
    suggester, users = Suggester.load(folder), findings.tables["users"].sort("span_p50")
    near, far = (
        np.mean(
            [
                200 - suggester.suggest(users["user"][i], f"video{v}", 200)[0].position
                for v in range(24)
            ]
        )
        for i in (5, -5)
    )
    assert far > near + 25
    options = {"last_action": "pause", "last_jump": (150, 120)}
    assert suggester.suggest("user3", "video1", 200, **options) == findings.suggester.suggest(
        "user3", "video1", 200, **options
    )
    assert len(io.read_results(folder, "jumps")) == findings.summary["jumps"]


@given(
    st.sampled_from(["user1", "stranger", None]),
    st.sampled_from(["video1", "new"]),
    st.floats(1e-9, 1e6) | st.floats(1, 900) | st.sampled_from([10, 20]),
)
def test_suggestions_for_anyone_anywhere(findings, user, video, position):
    found = findings.suggester.suggest(user, video, position, k=120)
    assert sum(item.probability for item in found) == pytest.approx(1)
    assert [item.probability for item in found] == sorted(
        (item.probability for item in found), reverse=True
    )
    assert all(
        0 <= item.start <= item.position <= item.end + 1e-6 and item.position < position
        for item in found
    )


def test_subtitles_and_lengths(tmp_path):
    cues = "".join(
        f"00:{t // 60:02d}:{t % 60:02d},250 --> 00:00:00,000\nA sentence.\n\n"
        for t in range(0, 780, 7)
    )
    (tmp_path / "video1.en.srt").write_text(cues)
    course = simulate.course(users=20)
    found = analyse(course["log"], subtitles=tmp_path, lengths=course["lengths"][:3])
    assert all(item.position % 7 == 0.25 for item in found.suggester.suggest(None, "video1", 200))
    assert dict(found.tables["videos"]["length_from"].value_counts().rows()) == {
        "table": 3,
        "estimated": 21,
    }
    with pytest.raises(InputError, match="no file is named after a video"):
        analyse(course["log"], subtitles=tmp_path / "elsewhere")


def test_one_jump_is_enough_for_a_report(out):
    log = pl.DataFrame([("a", "v", 0, "seek", 50, 20)], COLUMNS, orient="row")
    found = analyse(log, out)
    assert "too few jumps" in found.report.read_text()
    assert Suggester.load(out).suggest("a", "v", 50)
    with pytest.raises(InputError, match="is a jump back"):
        analyse(log.with_columns(target=70))


def test_the_report(findings, browse):
    page = browse(findings.report)
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 3
    assert "It wins" in page.inner_text("body")
    assert "user1" not in page.content()


def test_the_commands_on_the_real_log(data, out):
    def run(*arguments):
        return json.loads(
            subprocess.check_output([sys.executable, "-m", "salfast", "jumps", *arguments])
        )

    summary = run(data / "clickstream/openedx_real_2017.ndjson", "--out", out, "--json")
    assert summary["clicks_per_jump"] == pytest.approx(2.75, abs=0.01)
    assert summary["evaluation"]["winner"] != FM
    assert (
        len(
            run(
                "suggest",
                out,
                "--video",
                io.read_results(out, "videos")["video"][0],
                "--position",
                "200",
            )
        )
        == 3
    )


def test_text_stays_text(out, browse):
    hostile = '=$x^$[bold]"<img src=x onerror=alert(1)>\x01'
    course = simulate.course(users=12, videos=4)
    names = pl.col("^(user|video|course|group)$")
    course = {
        name: rows.with_columns((hostile + names).name.keep()) for name, rows in course.items()
    }
    page = browse(analyse(out=out, format="csv", **course).report)
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 3
    assert hostile[:-1] in page.inner_text("body")
    for table, column in (("jumps", "user"), ("videos", "video"), ("groups", "group")):
        assert pl.read_csv(out / f"{table}.csv")[column].str.starts_with("'=").all()


def test_absurd_positions_and_too_many_videos(monkeypatch):
    rows = [("a", "v", 0, "seek", 50, 20), ("b", "v", 0, "play", 200_000, None)]
    log = pl.DataFrame(rows, COLUMNS, orient="row")
    assert analyse(log).suggester.length_of("v") == 50
    with pytest.raises(InputError, match="give positions in seconds"):
        analyse(log.with_columns(pl.col("position", "target") * 1000))
    monkeypatch.setattr("salfast.jumps.analysis.MAX_VIDEOS", 0)
    with pytest.raises(InputError, match="1 videos with jumps are over the limit"):
        analyse(log)
