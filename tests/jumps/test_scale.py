import pytest

from salfast import jumps
from salfast.jumps import simulate


@pytest.mark.slow
def test_ten_million_events(tmp_path):
    tables, log = simulate.course(users=82_000), tmp_path / "tracking.log"
    assert len(tables["log"]) > 10_000_000
    simulate.tracking_log(tables.pop("log")).write_ndjson(log)
    found = jumps.analyse(log, tmp_path / "out", **tables)
    log.unlink()  # 3 GB
    hits = dict(found.tables["ranking"].filter(n=1).select("method", "hits").rows())
    assert hits[found.suggester.method] > hits["all users"] + 0.039
    assert found.summary["clicks_per_jump"] == pytest.approx(2.6, abs=0.1)
