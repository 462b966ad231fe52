import csv
import json
import os
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from salfast import io
from salfast.errors import InputError, OutputError, SalfastWarning
from salfast.io.folder import ResultFolder
from salfast.io.results import write_study, write_table
from salfast.scan import Feature, scan


def test_exports(archive, out):
    formula = Feature("f", {"label": str}, lambda frame: ["=1+1"])
    scan(archive, out, features=["difference", "colour", formula], format="parquet")
    assert_frame_equal(pl.read_parquet(out / "frames.parquet"), io.read_results(out))
    assert scan(archive, out, features=["difference", "colour", formula], format="csv").done == []
    with open(out / "frames.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert (len(rows), rows[0]["difference"], rows[0]["label"]) == (120, "", "'=1+1")
    assert sum(float(rows[5][f"colour_{i}"]) for i in range(128)) == pytest.approx(1)
    assert len(pl.read_csv(out / "recordings.csv")) == 3


def test_no_cell_or_heading_becomes_a_formula(tmp_path):
    rows = pl.DataFrame(
        {"=a": ["@x"], "kind": ["+y"], "-pair": [["=z", "z"]], "n": [-1]},
        schema_overrides={"kind": pl.Categorical, "-pair": pl.Array(pl.String, 2)},
    )
    with open(tmp_path / "a.csv", "wb") as file:
        write_table(rows.lazy(), file, "csv")
    assert (tmp_path / "a.csv").read_text("utf-8-sig").splitlines() == [
        "'=a,kind,'-pair_0,'-pair_1,n",
        "'@x,'+y,'=z,z,-1",
    ]


@pytest.mark.parametrize("content", [b"", b"{}", b"[1]"])
@pytest.mark.parametrize("pattern", ["salfast.json", "runs/*", "results/*/*/frames-*"])
def test_a_damaged_folder_is_named(out, pattern, content):
    shutil.copytree(Path(__file__).parents[1] / "samples/results-1", out)
    next(out.glob(pattern)).write_bytes(content)
    with pytest.raises(InputError, match=f"^{out}"):
        io.read_results(out)


def test_names_that_are_not_text(archive, out):
    (archive / "ann/screen.mp4").rename(archive / os.fsdecode(b"caf\xe9\n\xc3\xbc.mp4"))
    assert len(scan(archive, out, format="csv").done) == 3
    assert io.read_results(out)["recording"][-1] == f"{archive}/caf\\xe9\\nü.mp4"


def test_unfinished_inputs_are_not_left_out_silently(archive, out):
    scan(archive, out)
    shutil.rmtree(out / io.read_results(out, "recordings")["result"][0])
    with pytest.warns(SalfastWarning, match="1 of 3 inputs"):
        assert len(io.read_results(out)) == 90
    assert io.read_results(out, "recordings")["status"][0] == "unfinished"


def test_wrong_folders_and_tables(archive, out):
    with pytest.raises(InputError, match="not a result folder"):
        io.read_results(archive)
    scan(archive, out)
    with pytest.raises(InputError, match="only frames, key_frames, pseudonyms, recordings, seg"):
        io.read_results(out, "frame")
    with pytest.raises(OutputError, match="holds results of `scan`"):
        ResultFolder.create(out, "screen")
    (out / "salfast.json").write_text(json.dumps({"format": 99, "analysis": "scan"}))
    with pytest.raises(InputError, match="newer salfast"):
        io.read_results(out)


def test_the_users_own_files_are_not_overwritten(archive):
    (archive / "report.html").write_text("mine")
    with pytest.raises(OutputError, match=r"report\.html is in the way"):
        scan(archive, archive)
    assert (archive / "report.html").read_text() == "mine"


def test_the_second_of_two_jobs_succeeds_even_if_its_draft_is_swept(out):
    folder = ResultFolder.create(out, "scan")
    with folder.drafting("abcd") as slow, folder.drafting("abcd") as slower:
        slow.write("record.json", b'{"by": "slow"}')
        with folder.drafting("abcd") as quick:
            quick.write("record.json", b'{"by": "quick"}')
        folder.sweep()
        slower.write("record.json", b"{}")
    assert (folder.record("abcd"), os.listdir(out / ".drafts")) == ({"by": "quick"}, [])


def test_a_rerun_of_a_study_leaves_no_file_of_the_earlier_one(out):
    folder = ResultFolder.create(out, "gain")
    for value, names, format in [(1, "ab", "csv"), (2, "a", "parquet")]:
        write_study(folder, {n: pl.DataFrame({"x": [value]}) for n in names}, {}, {}, {}, format)
        folder.write_report("", dict.fromkeys(names, b"<svg/>"))
        (out / "report/mine.svg").touch()
    assert [pl.read_csv(path).item() for path in out.glob("*.csv")] == [2]
    assert sorted(os.listdir(out / "report")) == ["a.svg", "mine.svg"]


def test_format_1_opens():
    folder = Path(__file__).parents[1] / "samples/results-1"
    frames = io.read_results(folder)
    assert frames.select("recording", "time").rows() == [
        ("/archive/grey.mp4", t) for t in (0, 2, 4)
    ]
    assert frames["difference"].to_list() == [None, 255, 0]
    assert io.read_results(folder, "segments")["cut"].to_list() == [False, True]
    assert io.read_results(folder, "recordings")["status"].to_list() == ["done"]
    assert io.read_results(folder, "key_frames")["jpeg"][0].startswith(b"\xff\xd8")
