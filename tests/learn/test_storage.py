"""Damaged model files."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from salfast.errors import InputError
from salfast.learn import FMRegressor, MILClassifier

SAMPLES = Path(__file__).parents[1] / "samples"
STORED = (SAMPLES / "fm-1.npz").read_bytes()
ROWS = [[1, 0], [1, 1]]


@given(st.randoms(use_true_random=True))
def test_a_damaged_file_is_refused_or_predicts_as_before(tmp_path, rng):
    right = FMRegressor.load(SAMPLES / "fm-1.npz").predict(ROWS)
    for _ in range(10):
        content, at = bytearray(STORED), rng.randrange(len(STORED))
        content[at : at + rng.choice([0, 1, 1, 1, 50])] = rng.randbytes(rng.choice([0, 1, 1, 1, 4]))
        (path := tmp_path / "model.npz").write_bytes(content)
        try:
            model = FMRegressor.load(path)
        except InputError as error:
            assert error.path == str(path)
        else:
            np.testing.assert_array_equal(model.predict(ROWS), right)


def head(text):
    np.save(file := io.BytesIO(), np.frombuffer(text.encode(), np.uint8))
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "compression", "message"),
    [
        (head(json.dumps({"format": 2})), zipfile.ZIP_STORED, "format 2 needs a newer"),
        (head("[" * 100_000), zipfile.ZIP_STORED, "not a readable"),
        (
            head("0").replace(b"(1,), }" + b" " * 14, b"(%d,), }" % 10**14),
            zipfile.ZIP_STORED,
            "not a",
        ),
        (head(" " * 1_000_000), zipfile.ZIP_DEFLATED, "compressed"),
    ],
    ids=["newer", "deep", "huge shape", "bomb"],
)
def test_files_past_the_limits(tmp_path, content, compression, message):
    with zipfile.ZipFile(tmp_path / "model.npz", "w", compression) as archive:
        archive.writestr("json.npy", content)
    with pytest.raises(InputError, match=message):
        MILClassifier.load(tmp_path / "model.npz")
