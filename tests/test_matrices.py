from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from salfast import kernels, matrices
from salfast.errors import InputError, OptionError, OutputError
from salfast.matrices import distance_matrix
from salfast.state import status

RNG = np.random.default_rng(0)
PATHS = [RNG.integers(0, 5, RNG.integers(1, 9)) for _ in range(70)]
DWELLS = [RNG.random(len(path)) + 0.1 for path in PATHS]
COST = abs(np.subtract.outer(range(5), range(5))) ** 0.5


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(matrices, "BLOCK", 32)


@pytest.mark.parametrize(
    ("measure", "options"),
    [
        ("dtw", {"window": 2}),
        ("hausdorff", {"cost": COST}),
        ("edit", {"cost": COST, "indel": 2}),
        ("delta", {"cost": COST, "dwells": DWELLS}),
    ],
)
def test_blocks_make_the_kernels_matrix(out, measure, options):
    outcome = distance_matrix(PATHS, out, measure, dtype="float64", **options)
    right = getattr(kernels, f"{measure}_matrix")(PATHS, **options)
    np.testing.assert_allclose(np.load(outcome.report), right, rtol=1e-12)
    assert (len(outcome.done), list(out.glob("blocks/*"))) == (6, [])


def test_shards_resume_and_an_executor(out):
    assert distance_matrix(PATHS, out, shard="0/2").report is None
    assert 0 < status(out).done < status(out).total == 6
    with ThreadPoolExecutor(2) as pool:
        outcome = distance_matrix(PATHS, out, executor=pool)
    assert len(outcome.done) + len(outcome.skipped) == status(out).done == 6
    assert distance_matrix(PATHS, out).done == []
    assert np.load(distance_matrix(PATHS[:3], out).report).shape == (3, 3)
    assert distance_matrix(PATHS, out / "no", dry_run=True).estimate.core_hours > 0


@pytest.mark.parametrize(
    "text",
    [
        "sequence,time,x\na,2,5\na,1,0\nb,1,0\nb,2,8",
        "id,Sequence,Time (s),x,\n1,a,1000,0,\n2,a,2000,5,\n3,b,0,0,\n4,b,9,8,",
        "sequence,value,y\na,1,0\na,1,5\nb,1,0\nb,1,8",
    ],
)
def test_which_columns_are_points(tmp_path, out, text):
    (tmp_path / "sequences.csv").write_text(text)
    assert np.load(distance_matrix(tmp_path / "sequences.csv", out).report)[0, 1] == 3
    with pytest.raises(OutputError, match="would be overwritten"):
        distance_matrix(tmp_path / "sequences.csv", tmp_path)


def test_tables(tmp_path, out):
    (cost := tmp_path / "cost.csv").write_text(";Intro;Quiz\nIntro;0;1,5\nQuiz;1,5;0\n")
    (table := tmp_path / "s.csv").write_text(
        "Session,Page,Dwell\n=b,Intro,1\na,Quiz,2\n=b,Quiz,1\n"
    )
    assert np.load(distance_matrix(table, out, "delta", cost=cost).report)[0, 1] == 0.75
    assert pl.read_csv(out / "sequences.csv")["sequence"].to_list() == ["'=b", "a"]
    with pytest.raises(InputError, match="row 2: 'Intro' in 'Page' is not a number"):
        distance_matrix(table, out)
    for options in (
        {"measure": "other"},
        {"measure": "delta"},
        {"window": -1},
        {"indel": 1},
        {"dtype": "foo"},
        {"cost": np.tri(5)},
    ):
        with pytest.raises(OptionError):
            distance_matrix(PATHS, out, **options)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sequence,x\na,1\n[b],inf", r"s\.csv: sequence '\[b\]': expected finite"),
        ("sequence,x\na,1\nb,1\nc,1\nd,1", "it has 4 sequences; expected 1 to 3"),
    ],
)
def test_tables_past_the_limits(tmp_path, out, monkeypatch, text, message):
    monkeypatch.setattr(matrices, "MOST_SEQUENCES", 3)
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        distance_matrix(tmp_path / "s.csv", out)


def test_a_matrix_that_the_disk_cannot_hold_is_refused_before_any_block(out, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(total=9999, free=9999))
    with pytest.raises(OutputError, match=r"matrix\.npy: it needs"):
        distance_matrix(PATHS, out, window=np.int64(2))
    assert not list(out.glob("blocks/*/*"))
