import orjson
import polars as pl
import pytest

from salfast import io
from salfast.jumps import simulate

import inputs

BROWSER = {
    "agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0",
    "page": "https://courses.example/courses/course-v1:Org+Course+Run/courseware/" + "0f" * 32,
    "referer": "https://courses.example/courses/course-v1:Org+Course+Run/courseware/" + "0f" * 32,
    "host": "courses.example",
    "ip": "192.0.2.1",
    "session": "ab" * 16,
}


def tracking_log(share):
    """A simulated log of about 500,000 lines, of which `share` are video events."""
    path = inputs.CACHE / f"tracking-{share}.log"
    if not path.exists():
        lines = simulate.tracking_log(simulate.course(users=4000)["log"])
        other = pl.col("username").hash(0) % 1000 >= share * 1000
        lines = lines.with_columns(
            event_type=pl.when(other).then(pl.lit("problem_check")).otherwise("event_type"),
            event=pl.when(other)
            .then(pl.lit('{"problem": "p1", "answers": ["choice_1", "choice_3"]}'))
            .otherwise("event"),
            **{name: pl.lit(text) for name, text in BROWSER.items()},
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        lines.write_ndjson(path)
    return path


def orjson_loop(path):
    rows, wanted = [], {"play_video", "pause_video", "seek_video", "stop_video"}
    with open(path, "rb") as file:
        for line in file:
            record = orjson.loads(line)
            if record["event_type"] in wanted:
                event = orjson.loads(record["event"])
                position = event.get("old_time", event.get("currentTime"))
                rows.append(
                    (
                        record["username"],
                        record["context"]["course_id"],
                        event["id"],
                        record["time"],
                        record["event_type"],
                        position,
                        event.get("new_time"),
                    )
                )
    return rows


@pytest.mark.parametrize("contender", ["salfast", "orjson loop"])
@pytest.mark.parametrize("share", [0.025, 0.25, 1])
def test_reading(race, share, contender):
    """A real site's log had 2.5% video events. Only salfast also sorts and repairs."""
    path = tracking_log(share)
    read = io.read_clickstream if contender == "salfast" else orjson_loop
    found = race(
        "Reading a tracking log",
        f"{share:.1%} video events",
        contender,
        lambda: read(path),
        target=2,
        rounds=3,
    )
    assert len(found) == len(io.read_clickstream(path))
