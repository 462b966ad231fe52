import io as streams
import json
import re
import shutil
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

from salfast import gain, io, screen
from salfast.cli import app
from salfast.errors import InputError, OptionError, OutputError
from salfast.gain import simulate
from salfast.screen import pages

import clips
import toy_nets

QUICK = {"trees": 5, "repeats": 1, "folds": 3, "permutations": 19, "workers": 1}
FLAGS = [f"--{name}={value}" for name, value in QUICK.items()]


def run(*arguments):
    return CliRunner().invoke(app, ["gain", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return simulate.write_study(tmp_path_factory.mktemp("study"), 24, recordings=False)


@pytest.fixture
def study(clean, tmp_path):
    return shutil.copytree(clean, tmp_path / "study")


@pytest.fixture(scope="module")
def findings(clean, tmp_path_factory):
    return gain.analyse(clean, tmp_path_factory.mktemp("out"), **QUICK)


def edit(file, pattern, replacement):
    text, count = re.subn(pattern, replacement, file.read_text(), flags=re.M)
    assert count
    file.write_text(text)


def test_from_a_folder_to_the_papers_tables(findings):
    out = findings.report.parent
    assert list(findings.evaluations) == ["text", "behaviour", "text+behaviour"]
    assert findings.notes == []
    scores = io.read_results(out, "scores")
    models = [*findings.evaluations, "majority class", "pre-test only"]
    assert scores.group_by("model", maintain_order=True).len().rows() == [(m, 13) for m in models]
    importances = io.read_results(out, "importances").filter(features="text+behaviour")
    assert set(importances["feature"]) == set(io.read_results(out, "features").columns[1:])
    assert importances["impurity"].sum() == pytest.approx(1)


def test_every_feature_is_in_the_docs(findings):
    page = (Path(__file__).parents[2] / "docs" / "gain-features.md").read_text("utf-8")
    names = *findings.tables["features"].columns, *screen.PAPER_MEASURES, *screen.MOTION_MEASURES
    assert [name for name in names[1:] if f"`{name}`" not in page] == []


def test_the_report(findings, browse):
    page = browse(findings.report)
    assert page.locator("p").first.inner_text() == findings.best.verdict
    assert page.evaluate("[...document.images].filter(i => i.naturalWidth).length") == 3
    assert f"{100 * findings.best.accuracy:.1f}" in page.locator("table").nth(1).inner_text()
    assert "p01" not in page.inner_text("body")


def test_new_sessions_need_no_scores(study, findings):
    (study / "scores.csv").unlink()
    expected = findings.best.model.predict(findings.tables["features"])
    out = findings.report.parent
    assert gain.predict(out, study).equals(expected)
    printed = run("predict", out, out / "features.parquet").stdout_bytes
    assert pl.read_csv(streams.BytesIO(printed)).equals(expected)
    with pytest.raises(InputError, match="the model needs saved pages"):
        gain.predict(findings.evaluations["text"].model, logs=study / "logs")


def test_without_scores_there_are_only_features(clean, findings, out):
    found = gain.analyse(out=out, logs=clean / "logs", pages=clean / "pages")
    assert found.tables["features"].equals(findings.tables["features"])
    assert "no scores" in found.report.read_text("utf-8")
    with pytest.raises(InputError, match="holds no model"):
        gain.GainModel.load(out)


def test_a_table_as_users_save_it(study, findings):
    pl.read_csv(study / "logs/p01.csv").write_parquet(study / "logs/p01 copy.parquet")
    scores = pl.read_csv(study / "scores.csv").reverse()
    scores = scores.select(
        ID=pl.col("participant").str.to_uppercase(), Pretest="pre", Posttest="post"
    )
    (study / "scores.csv").write_text(
        "My study\n\n" + scores.write_csv(separator=";") + "Mean;3;6\n"
    )
    found = gain.analyse(study, features="behaviour", max_score=10, **QUICK)
    assert "'Mean' is taken for a summary" in found.notes[0]
    assert found.best.scores.equals(findings.evaluations["behaviour"].scores)


def test_everyone_with_something_missing_is_named(study, out):
    edit(study / "scores.csv", r"^p01,\d+", "p01,NA")
    edit(study / "scores.csv", r"^(p02,.*\n)", r"\1\1")
    edit(study / "scores.csv", r"^p03", "<i>q03")
    (study / "logs/p04.csv").write_bytes(b"")
    (study / "logs/p05.csv").rename(study / "logs/P05_browser.csv")
    (study / "pages/video-6.html").write_bytes(b"\0\1\2" * 9)
    (study / "pages/p99").mkdir()
    (study / "pages/p99/a.html").write_text("Stray")
    (study / "notes.docx").write_text("")
    checked = run("check", study)
    assert checked.exit_code == 1
    for line in [
        "p01: no pre-test score, so left out",
        "p02: has the same row of scores twice",
        "p03: not in the scores, so left out",
        "<i>q03, p04: no log",
        "p04.csv: the file is empty",
        "video-6.html: binary, not HTML",
        "p99: neither a participant's nor visited",
        "Not part of the study: notes.docx",
    ]:
        assert line in checked.stdout
    assert "P05" not in checked.stdout

    result = run(study, "--out", out, "--features", "text+behavior", "--json", *FLAGS)
    summary = json.loads(result.stdout)
    assert (result.exit_code, summary["participants"], summary["evaluated"]) == (1, 25, 21)
    assert "<i>q03, p04: no features at all, so left out" in result.stderr
    left_out = io.read_results(out, "problems").filter(pl.col("problem").str.contains("left out"))
    assert sorted(left_out["participant"]) == ["<i>q03", "p01", "p03", "p04"]
    assert "q03" not in (out / "report.html").read_text("utf-8")
    assert "2 participants: no log" in (out / "report.html").read_text("utf-8")
    run(study, "--out", out, "--features", "behavior", "--names", *FLAGS)
    assert "&lt;i&gt;q03" in (out / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        (r"^(p0[12],\d+),\d+", r"\1,99", r"above the test's maximum: 'p01' \(row 2: 99\), 'p02'"),
        (r"^p01,\d+", "p01,-1", r"'pre' is below 0 .*'p01'"),
        (r"^p01,\d+", "p01,five", r"'pre' is not a number: 'p01' \(row 2: five\)"),
        (
            r"^p02,.*",
            "p01,0,0,10,20",
            r"several rows that differ: 'p01' \(row 2\), 'p01' \(row 3\)",
        ),
        (r"^p(\d)", r"s\1", "like 's01', match no log: theirs are like 'p01'"),
        (r"^(p(?!01)\d\d),\d+,\d+", r"\1,0,0", "scores.csv: the class 'low' is too small"),
        (r",pre,", ",first,", "no pre-test column .* --pre"),
    ],
)
def test_bad_scores(study, out, pattern, replacement, cause):
    edit(study / "scores.csv", pattern, replacement)
    with pytest.raises(InputError, match=cause):
        gain.analyse(study, out)
    assert not out.exists()


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        (["age", "learned"], "'learned' .* nearly reproduces the knowledge gain"),
        (["post"], "'post' .* nearly reproduces"),
        (["curved"], "'curved' .* nearly reproduces"),
        (["level"], "'level' .* nearly reproduces"),
        (["age", "rest"], "together, 'age', 'rest' nearly reproduce"),
    ],
)
def test_a_column_that_gives_the_target_away_is_refused(clean, findings, columns, cause):
    change = pl.col("post") - pl.col("pre")
    scores = pl.read_csv(clean / "scores.csv").with_columns(
        learned=change.clip(0) / 10,
        curved=10.0**change,
        level=findings.tables["participants"]["class"],
        rest=change - pl.col("age"),
    )
    with pytest.raises(InputError, match=cause):
        gain.analyse(scores=scores, columns=columns, **QUICK)


def test_own_columns_with_topics_and_regression(clean, out):
    scores = pl.read_csv(clean / "scores.csv").drop("max")
    scores = scores.with_columns(
        topic=pl.Series(["Rain", "snow", "rain"] * 8), group=pl.Series(["a", "b"] * 12)
    )
    scores[0, "pre"] = 10
    scores.write_excel(file := out.with_name("table.xlsx"))
    options = "--max-score 10 --max-score snow=12 --target normalised --regression --format csv"
    result = run("--scores", file, "--out", out, "--columns", "age,group", *options.split(), *FLAGS)
    assert "p01: full marks before the task" in result.stderr
    people, (_, pre, post, *_) = pl.read_csv(out / "participants.csv"), scores.row(1)
    assert people["target"][0] == pytest.approx((post - pre) / (12 - pre))
    assert set(people["topic"]) == {"Rain", "snow"}
    assert set(io.read_results(out, "importances")["feature"]) == {"age", "group=a", "group=b"}
    assert "topic only" in io.read_results(out, "margins")["baseline"]
    assert len(gain.predict(out, scores=scores.drop("pre", "post"))) == 24
    with pytest.raises(OptionError, match="there are no features"):
        gain.analyse(scores=file)


def test_the_tables_cannot_replace_the_study(study):
    before = (study / "scores.csv").read_bytes()
    with pytest.raises(OutputError, match="holds the study"):
        gain.analyse(out=study, scores=study / "scores.csv", columns="age", format="csv", **QUICK)
    assert (study / "scores.csv").read_bytes() == before


def test_pages_that_are_nobodys(clean):
    with pytest.raises(InputError, match="no readable page is in a participant's folder"):
        gain.text_features(clean / "pages")


def test_a_model_insists_on_its_dictionary(study):
    (study / "own.dic").write_text("%\n1 weather\n%\nthunder* 1\nwarm air 1\n")
    model = gain.analyse(study, features="text", **QUICK).best.model
    assert "l_weather" in model.encoding.names
    assert gain.predict(model, study)["predicted"].count() == 24
    (study / "own.dic").write_text("%\n1 weather\n%\nrain 1\n")
    with pytest.raises(OptionError, match="the one with which the model was fitted"):
        gain.predict(model, study)


def test_the_real_study(data):
    top = {None: 20, "Noise-induced hearing loss": 22}
    found = gain.analyse(data / "gain", max_score=top, **QUICK)
    assert (found.summary["evaluated"], found.summary["topics"]) == (127, 7)
    assert not found.best.beats_baselines
    with pytest.raises(InputError, match=r"'absolute_learning_gain' \(r = 0.99"):
        gain.analyse(data / "gain", columns=["search_time", "absolute_learning_gain"])


needs_browser = pytest.mark.skipif(not pages.browser(), reason="Chromium is not installed")


@needs_browser
def test_multimedia_features_leave_out_navigation(tmp_path, out):
    study = simulate.write_study(tmp_path / "study", 2, seconds=8)
    (study / "recordings/p02.mp4").write_bytes(b"broken")
    options = {"manifest": study / "manifest.csv", "out": out, "workers": 1}
    with pytest.warns(UserWarning, match="p02.mp4"):
        found = gain.multimedia_features(study / "recordings", study / "logs", **options)
    assert found.columns[1:] == [*screen.PAPER_MEASURES, *screen.MOTION_MEASURES]
    assert found["share_text"].is_null().to_list() == [False, True]
    frames = io.read_results(out, "frames")
    assert frames["use"][:3].to_list() == ["navigation", "navigation", "learning"]
    assert found["share_text"][0] == pytest.approx(
        frames.filter(use="learning")["share_text"].mean()
    )


def test_a_manifests_timeline_leaves_out_result_pages_too(tmp_path, out, caplog):
    for name in "ab":
        clips.write(tmp_path / f"{name}.mp4", [toy_nets.page()] * 4, rate=1)
    rows = "a,0,https://www.bing.com/search?q=x\na,1,https://a.org\nb,0,https://b.org\n"
    (tmp_path / "log.csv").write_text(f"user,time,url\n{rows}")
    manifest = tmp_path / "manifest.csv"
    manifest.write_text("recording,timeline,offset\na.mp4,log.csv,0\nb.mp4,log.csv,0\n")
    gain.multimedia_features(None, manifest=manifest, out=out, workers=1)
    assert io.read_results(out, "participants")["seconds"].to_list() == [3, 4]
    assert "blacklist" not in caplog.text


@pytest.mark.slow
@needs_browser
def test_from_recordings_to_report(tmp_path, out):
    study = simulate.write_study(tmp_path / "study", 30, seconds=20)
    options = {"repeats": 1, "trees": 40, "permutations": 99, "regression": True}
    found = gain.analyse(
        study, out, features=["multimedia", "multimedia+text+behaviour"], **options
    )
    assert found.summary["evaluated"] == 30
    assert found.evaluations["multimedia"].p_value < 0.05
    assert "screen/report.html" in found.report.read_text("utf-8")
    assert (out / "screen/report.html").exists()


def test_text_stays_text_and_names_stay_out(study, out, browse):
    hostile = '=1+1<img src=x onerror=alert(1)>"$x^$[bold]'
    scores = pl.read_csv(study / "scores.csv")
    own = {"participant": scores["participant"].replace("p01", hostile)}
    own |= {"pre": scores["pre"], "post": scores["post"], hostile: [hostile, "b"] * 12}
    pl.DataFrame(own).write_csv(study / "scores.csv")
    (study / "logs/p01.csv").rename(study / "logs" / f"{hostile}.csv")
    (study / "logs/p02.csv").write_text("Secret Name,https://private.example\n1,2\n")
    (study / "own.dic").write_text(f"%\n1\t{hostile}\n%\nwarm\t1\n")
    options = {"columns": [hostile], "features": "own+text", "format": "csv"}
    found = gain.analyse(study, out, blacklist=hostile.split()[0], **options, **QUICK)
    page = browse(found.report)
    assert page.locator("img[src=x]").count() == 0
    assert f"{hostile}={hostile}" in found.best.importances["feature"]
    assert "1 file: could not be used" in page.inner_text(".notes")
    assert not re.search("Secret|private|p02", page.content())
    for table in out.glob("*.csv"):
        assert not re.search(r'(?m)(^|,)"?=', table.read_text("utf-8-sig")), table
    assert gain.predict(out, study)["predicted"].count() == 24


def test_names_as_other_systems_spell_them(tmp_path):
    """Accents from macOS, bytes from a Windows archive, and capitals, all without scores."""
    files = {
        "logs/J\xf6rg.csv": "time,url,file\n0,https://a.org,Bl\xfcte.html\n5,https://b.org,\n",
        "pages/Blu\u0308te.html": "one two",
        "pages/JO\u0308RG/Gr\udc81n.html": "<!-- saved from url=(0014)about:internet -->a b c d",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8")
    found = gain.analyse(tmp_path, tmp_path / "out", names=True)
    assert found.tables["features"].select("participant", "c_word").rows() == [("J\xf6rg", 3)]


def test_a_result_folder_of_format_1():
    folder = Path(__file__).parents[1] / "samples" / "gain-1"
    assert io.read_results(folder, "sets")["features"].to_list() == ["behaviour"]
    log = pl.DataFrame({"user": "p", "time": [0, 4, 9], "url": ["a.org", "ads.example", "b.org"]})
    found = gain.predict(folder, logs=log)
    assert found.row(0)[1:] == pytest.approx(("moderate", 0.25, 0.47, 0.28), abs=1e-4)
