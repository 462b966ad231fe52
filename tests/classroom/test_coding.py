import json
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pympi
import pytest

from salfast import io
from salfast.classroom import Coding, classroom, evaluate, export_labels, import_labels, ranking
from salfast.classroom.evaluation import fleiss_kappa
from salfast.errors import InputError, OptionError, OutputError
from salfast.learn import MILClassifier


def truth(study, coding):
    labels = (
        pl.read_csv(study / "labels.csv").filter(coder="simulated exact").cast({"start": float})
    )
    return dict(coding.clips().join(labels, ["recording", "start"]).select("clip", "label").rows())


def stored(folder):
    with Coding(folder) as coding:
        return sorted(label[:4] for label in coding.store.current())


def test_the_queue_is_the_estimators_and_finds_the_planted_moments(study, results):
    with Coding(results) as coding:
        useful, seen = truth(study, coding), []
        for _ in range(20):
            seen.append(clip := coding.queue("Ann")["clip"][0])
            coding.label(" ann ", clip, useful[clip])
        assert sum(map(useful.get, seen)) >= 8  # 4 by chance
        queue, bags = coding.queue("ann", count=None), coding.collection.bags
        assert sorted([*queue["clip"], *seen]) == sorted(useful)
        assert queue["sample"].arg_true()[:2].to_list() == [3, 7]
        model = MILClassifier(gamma=ranking.GAMMA, alpha=ranking.ALPHA, scale=False)
        model.fit([bags[coding.number(clip)] for clip in seen], [useful[clip] for clip in seen])
        scores = model.decision_function([bags[coding.number(clip)] for clip in queue["clip"]])
        np.testing.assert_allclose(queue["score"], scores, atol=1e-3)

        for clip in filter(useful.get, seen):
            span = coding.collection.spans[coding.number(clip)]
            rows = coding.collection.table(span.lesson, "micro_clips")
            busiest = rows.filter(
                pl.col("start").is_between(span.start / 1000, span.end / 1000 - 5)
            ).top_k(1, by="moving_share")
            relied = [
                time
                for shot in coding.shots(clip, "ann")
                if shot["relied"]
                for time in shot["times"]
            ]
            assert busiest["start"][0] in relied
            assert len(relied) <= 6
        assert (
            coding.queue("bob")["score"].count()
            == coding.queue("ann", "other")["score"].count()
            == 0
        )


def test_undo_one_kind_of_label_and_more_like_this(results):
    with Coding(results) as coding:
        first = coding.queue("a")["clip"][0]
        similar = coding.similar(first, 5)
        assert similar["score"].is_sorted(descending=True) and first not in similar["clip"]
        coding.label("a", first, True)
        assert coding.queue("a")["clip"][0] == similar["clip"][0]
        coding.label("a", first, False)
        assert coding.queue("a")["clip"][0] not in similar["clip"]
        assert coding.undo("b") is None
        assert (coding.undo("a"), list(coding.labels("a").values())) == (first, [True])
        assert (coding.undo("a"), coding.undo("a"), coding.labels("a")) == (first, None, {})
        for bad in (("", first, True), ("a", "../x", True), ("a", first, "no")):
            with pytest.raises(OptionError):
                coding.label(*bad)


def test_labels_outlive_renaming_and_another_clip_length(study, tmp_path, out):
    path = shutil.copy(study / "course-a/lesson-1.mp4", tmp_path / "a.mp4")
    classroom(path, out, features="visual")
    with Coding(out) as coding:
        coding.label("a", clip := coding.clips()["clip"][3], True)
    classroom(path.rename(tmp_path / "b.mp4"), out, features="visual", clip_seconds=600)
    with Coding(out) as coding:
        assert coding.labels("a") == {coding.number(clip): True}
        assert coding.clips()["recording"].unique().to_list() == ["b.mp4"]


def test_evaluation(study, results, browse):
    assert import_labels(results, study / "labels.csv").labels == 100
    found = evaluate(results)
    exact = found.accuracy.filter(coder="simulated exact")
    assert exact["course"].to_list() == ["course-a", "course-b", "(all)"]
    assert exact["majority"][-1] == pytest.approx(0.8, abs=0.02)
    assert min(exact["accuracy"][-1], exact["held_out"][-1]) > 0.9
    gains = found.productivity.filter(coder="simulated exact")
    print(found.accuracy, found.productivity)
    assert (gains["random"][0], gains["minutes"][0]) == (pytest.approx(4 * 0.2), 10)
    assert gains["gain"].min() >= 2
    curve = found.curve.filter(coder="simulated exact")["accuracy"]
    assert curve[-1] > curve[0] + 0.1
    assert found.agreement["clips"][-1] == 40
    assert found.agreement["low"][-1] < found.agreement["kappa"][-1] < 1
    assert len(io.read_results(results, "accuracy")) == 6
    page = browse(found.report)
    assert "times as many useful clips" in page.inner_text("p")
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 2


def test_noise_is_not_learned(results):
    with Coding(results) as coding:
        for coder, seed in zip("abcd", range(4), strict=True):
            for clip, value in zip(
                coding.clips()["clip"],
                np.random.default_rng(seed).permutation(50) < 25,
                strict=True,
            ):
                coding.label(coder, clip, bool(value))
        coding.label("late", clip, True)
    found = evaluate(results, splits=10)
    assert found.accuracy["accuracy"].mean() == pytest.approx(0.5, abs=0.07)
    assert found.productivity["gain"].mean() == pytest.approx(1, abs=0.2)
    assert found.agreement["low"][-1] < 0 < found.agreement["high"][-1]
    assert "leaves out late" in str(found.notes)


def test_kappa_as_fleiss_wrote_it():
    yes = np.random.default_rng(0).integers(0, 6, 30)
    counts = np.c_[yes, 5 - yes]
    observed, chance = (
        (((counts**2).sum(axis=1) - 5) / 20).mean(),
        ((counts.mean(axis=0) / 5) ** 2).sum(),
    )
    assert fleiss_kappa(yes, 5) == pytest.approx((observed - chance) / (1 - chance))


@pytest.mark.parametrize("name", ["labels.csv", "elan"])
def test_there_and_back(study, results, tmp_path, name):
    own = tmp_path / "own.csv"
    own.write_text(
        "recording,start,end,label\nlesson-2,0:10,1:30,ja\nlesson-2,20,40,\nlesson-2,15,50,nein\n"
    )
    assert import_labels(results, own, coder='=Z@"<ö>', concept="A@B, c").clips == 3
    import_labels(results, study / "labels.csv")
    files = export_labels(results, tmp_path / name)
    with pytest.raises(OutputError, match="exists"):
        export_labels(results, tmp_path / name)
    other = shutil.copytree(study / "out", tmp_path / "other")
    found = import_labels(other, tmp_path / name)
    assert (found.labels, found.clips, stored(other)) == (102, 3, stored(results))
    assert import_labels(other, tmp_path / name).labels == 0
    if name == "elan":
        document = pympi.Eaf(str(files[0]))
        assert len(document.get_annotation_data_for_tier("clips")) == 10
        assert document.get_annotation_data_for_tier("useful@simulated exact")[1][:2] == (
            180_000,
            360_000,
        )
    else:
        assert "'=z@" in files[0].read_text("utf-8")


def test_imports_that_could_go_wrong_silently(results, tmp_path):
    def imported(text, **options):
        (tmp_path / "a.csv").write_text(f"recording,start,end,coder,{text}")
        return import_labels(results, tmp_path / "a.csv", **options)

    imported("useful,Positive climate\nlesson-1,0,180,a,yes,no", concept="positive climate")
    assert stored(results)[0][1::2] == ("positive climate", False)
    for text, cause in {
        "label\nlesson-1,0,180,a,yes": "the opposite label is stored",
        "label\nphysics/lesson-1.mp4,0,180,a,no": "--by-name",
        "lesson,label\nlesson-1,0,180,a,L000000000000000,no": "not among the lessons",
        "mark\nlesson-1,0,180,a,yes": "no label column",
    }.items():
        with pytest.raises(InputError, match=cause):
            imported(text, concept="positive climate")
    (tmp_path / "b.csv").write_text("recording,start,end,mark\nlesson-1,0,180,yes")
    with pytest.raises(InputError, match="no label column"):
        import_labels(results, tmp_path / "b.csv", coder="a")
    text = "label\nphysics/lesson-1.mp4,0,180,a,yes"
    assert imported(text, concept="positive climate", replace=True, by_name=True).changed == 1

    file = export_labels(results, tmp_path / "elan")[0]
    file.write_text(
        file.read_text().replace(
            "<ANNOTATION_VALUE />", "<ANNOTATION_VALUE>yes</ANNOTATION_VALUE>", 1
        )
    )
    assert import_labels(results, file, coder="b").labels == 1


def test_a_file_made_in_elan(results, tmp_path):
    document = pympi.Eaf()
    document.add_linked_file("file:///D:/Sound/microphone.wav", mimetype="audio/x-wav")
    document.add_linked_file(
        "file:///D:/Videos/course-b/lesson%2D2.mp4", mimetype="video/mp4", time_origin=1000
    )
    for tier, value in (("Useful", "Yes"), ("words@Teacher", "Good morning")):
        document.add_tier(tier, ann="Kim")
        document.add_annotation(tier, 179_100, 359_000, value)
    document.to_file(str(tmp_path / "a.EAF"))
    (tmp_path / "._a.EAF").write_bytes(b"\0\5\26\7")
    assert import_labels(results, tmp_path).other_tiers == ["words@Teacher"]
    ((coder, concept, span, value),) = stored(results)
    assert (coder, concept, span[1:], value) == ("kim", "useful", (180_000, 360_000), True)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("lesson-9,0,180,a,yes", "row 3: 'lesson-9' is not among the lessons"),
        ("lesson-1,0,180,a,maybe", "row 3: expected yes or no"),
        ("lesson-1,0,180,A,no", "row 3: this coder has the opposite label"),
        ("lesson-1,0,180,,no", "row 3: it names no coder"),
        ("lesson-1,180000,360000,a,no", "row 3: .* no stretch of a lesson"),
        ("lesson-1,,180,a,no", "row 3: its start or its end is empty"),
        ("lesson-1,9,9.0001,a,no", "row 3: .* no stretch"),
        ("lesson-1,0,1e18,a,no", "row 3: "),
        pytest.param(f"lesson-1,{'9' * 400}:10,180,a,no", "row 3: ", id="infinite"),
    ],
)
def test_a_bad_row_imports_nothing(results, tmp_path, row, cause):
    (tmp_path / "a.csv").write_text(f"recording,start,end,coder,label\nlesson-1,0,180,a,yes\n{row}")
    with pytest.raises(InputError, match=f"a.csv: {cause}"):
        import_labels(results, tmp_path / "a.csv")
    assert stored(results) == []


def test_stored_labels_of_every_format_open(out):
    shutil.copytree(Path(__file__).parents[1] / "samples/classroom-1", out)
    with Coding(out) as coding:
        assert list(coding.labels("sample").values()) == [True, False]
        assert coding.queue("sample")["start"].to_list() == [20.0]
    sqlite3.connect(out / "labels.sqlite").execute("PRAGMA user_version = 2").connection.close()
    with pytest.raises(InputError, match="format 2 needs a newer salfast"):
        Coding(out)
    record = next(out.glob("results/*/*/record.json"))
    record.write_text(record.read_text().replace('"grouping": 1', '"grouping": 2'))
    with pytest.raises(InputError, match="shots of format 2 need a newer salfast"):
        Coding(out)


def test_commands(study, results, tmp_path):
    def salfast(*arguments):
        return subprocess.check_output(
            [sys.executable, "-m", "salfast", "classroom", *arguments], text=True
        )

    assert "5 already done" in salfast(study, "--out", results, "--features=visual")
    assert salfast("import", results, study / "labels.csv").startswith("100 labels")
    assert len(json.loads(salfast("queue", results, "--coder=new", "--top=3"))) == 3
    assert len(json.loads(salfast("evaluate", results, "--splits=2", "--json"))["accuracy"]) == 6
    assert "and 4 more" in salfast("export", results, "--out", tmp_path / "elan")
