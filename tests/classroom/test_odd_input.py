import contextlib
import io
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from salfast.classroom import classroom, evaluate, exchange, export_labels, import_labels, report
from salfast.classroom.lesson import FIGURE
from salfast.errors import InputError, SalfastError
from salfast.io import elan

ELAN = elan.to_bytes(
    Path("/course-a/lesson-1.mp4"),
    {},
    [elan.Annotation("useful@a", "a", 0, 9000, "yes"), elan.Annotation("clips", "", 5, 7000, "")],
).decode()
TABLE = "recording,lesson,start,end,coder,concept,label\nlesson-1,,0:10,95.5,a,useful,yes\n"
ODD = ["", "9" * 400, "-5", "1e18", "1e-9", "nan", "a1", "ts9", "@", "<", "&x;", '"', "\0", "\n"]


@pytest.fixture(scope="module")
def shared(study, tmp_path_factory):
    return shutil.copytree(study / "out", tmp_path_factory.mktemp("odd") / "out")


@pytest.mark.parametrize(("name", "text"), [("a.eaf", ELAN), ("a.csv", TABLE)], ids=["elan", "csv"])
@given(data=st.data())
def test_a_mutated_file_is_imported_or_refused(shared, name, text, data):
    words = re.split(r"(\w+)", text)
    new = st.sampled_from(ODD) | st.sampled_from(words) | st.text(max_size=4)
    changes = data.draw(st.dictionaries(st.integers(0, len(words) // 2 - 1), new, max_size=2))
    for place, word in changes.items():
        words[2 * place + 1] = word
    (path := shared.with_name(name)).write_text("".join(words), "utf-8")
    (shared / "labels.sqlite").unlink(missing_ok=True)
    with contextlib.suppress(SalfastError) if changes else contextlib.nullcontext():
        found = import_labels(shared, path)
        assert found.labels == 1 or changes


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<!DOCTYPE a [<!ENTITY b "c">]><ANNOTATION_DOCUMENT/>', "has a document type"),
        ("<a>" * 20_000 + "</a>" * 20_000, "it holds 'a'"),
        (ELAN.replace("9000", "9" * 400), "is no time in a recording"),
        (ELAN.replace('TIME_SLOT_REF1="ts1"', 'ANNOTATION_REF="a2"'), "lacks 'TIME_SLOT_REF1'"),
        (" " * 200_000, "larger than the limit"),
    ],
    ids=["entities", "deep", "time", "circle", "large"],
)
def test_elan_files_past_the_limits(tmp_path, monkeypatch, text, cause):
    monkeypatch.setattr(elan, "MAX_BYTES", 150_000)
    (tmp_path / "a.eaf").write_text(text)
    with pytest.raises(InputError, match=f"a.eaf: .*{cause}"):
        elan.read_elan(tmp_path / "a.eaf")


def test_added_clips_have_limits(results, tmp_path, monkeypatch):
    def imported(end):
        path = tmp_path / "a.csv"
        path.write_text(f"Recording;Start time;End (s);Label\nlesson-1;0,5;{end};VRAI")
        return import_labels(results, path, coder="a")

    monkeypatch.setattr(exchange, "MOST_ADDED", 1)
    monkeypatch.setattr(exchange, "LONGEST_ADDED", 200)
    assert [imported(end).clips for end in (20, "20,2", 180)] == [1, 0, 0]
    for end, cause in {30: "limit of 1 added clips", 300: "limit of 200 s"}.items():
        with pytest.raises(InputError, match=cause):
            imported(end)


def test_text_stays_text_and_folders_name_nobody(study, tmp_path, out, browse):
    odd = "=<img src=x>'$^$[bold]"
    for number, name in enumerate(["ms-secret", "mr-secret"]):
        (folder := tmp_path / "in" / f"{odd}{name}").mkdir(parents=True)
        shutil.copy(study / f"course-a/lesson-{2 * number + 1}.mp4", folder / f"{odd}.mp4")
    options = {"features": "visual", "workers": 1}
    pages = [classroom(tmp_path / "in", out, **options).report]
    rows = pl.read_csv(export_labels(out, tmp_path / "a.csv")[0])
    assert rows["recording"].str.starts_with("'=").all()
    rows = rows.with_columns(coder=pl.lit(odd), label=pl.int_range(pl.len()) % 2)
    rows.write_csv(tmp_path / "a.csv")
    import_labels(out, tmp_path / "a.csv", concept=odd)
    pages.append(evaluate(out, odd, splits=2).report)
    assert not any("secret" in page.read_text("utf-8") for page in pages)
    text = browse(pages[1]).inner_text("body")
    assert f"{odd}\tCourse 2" in text
    assert f"{odd}ms-secret" in browse(evaluate(out, odd, splits=2, names=True).report).inner_text(
        "body"
    )
    named = classroom(tmp_path / "in", out, names=True, **options).report
    assert f"course {odd}ms-secret" in browse(named).inner_text("body")


def test_a_blurred_frame_keeps_only_the_figure():
    image = Image.fromarray(np.uint8(np.indices((224, 400)).sum(axis=0) // 8 % 2 * 255))
    ImageDraw.Draw(image := image.convert("RGB")).line((300, 0, 300, 224), FIGURE, 3)
    image.save(jpeg := io.BytesIO(), "JPEG", quality=72)
    rgb = np.asarray(Image.open(io.BytesIO(report._blurred(jpeg.getvalue()))), int)
    assert np.ptp(rgb[30:190, 30:250]) < 10
    assert (rgb[:, 300, 0] - rgb[:, 300, 2]).mean() > 120
