from datetime import date, datetime, time, timedelta

import polars as pl
import pytest

from salfast.trajectories.side_files import read_scores


@pytest.mark.parametrize("when", [date(2020, 1, 1), datetime(2020, 1, 1), time(1), timedelta(1)])
def test_times_are_not_scores(when):
    table = pl.DataFrame({"user": ["a"], "when": [when], "score": [3]})
    assert read_scores(table, None).rows() == [("a", 3)]
