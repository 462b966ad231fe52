"""A simulated online course: `python -m salfast.jumps.simulate DIR`.

Each video has a few hard passages that draw jumps. Other jumps go back by a span that is the
learner's own habit, or with `habits=False` one that is drawn afresh each time. Science courses have
more jumps, and longer ones. A jump takes one to four clicks.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

_HABITS = np.array([8, 17, 35, 70])


def course(
    users: int = 400, videos: int = 24, viewings: int = 10, habits: bool = True, seed: int = 0
) -> dict[str, pl.DataFrame]:
    """The tables "log", "lengths" and "courses". A viewing has about 12 events."""
    rng = np.random.default_rng(seed)
    lengths = rng.uniform(240, 780, videos).round()
    hard = np.sort(rng.uniform(0.05, 0.9, (videos, 3)), axis=1) * lengths[:, None]
    course_of = np.arange(videos) % 4
    science = course_of < 2

    user, video = np.repeat(np.arange(users), viewings), rng.integers(0, videos, users * viewings)
    opened = 1.7e9 + (np.tile(np.arange(viewings), users) + rng.random(len(user)) * 0.9) * 86400
    viewing = np.repeat(np.arange(len(user)), rng.poisson(np.where(science[video], 3.6, 2.4)))
    v = video[viewing]
    start = np.sort(viewing + rng.uniform(0.1, 1, len(v))) % 1 * lengths[v]
    habit = rng.integers(0, 4, users)[user[viewing]] if habits else rng.integers(0, 4, len(v))
    end = start - _HABITS[habit] * np.where(science[v], 1.15, 1) * rng.lognormal(0, 0.2, len(v))
    passage = np.where(hard[v] < start[:, None] - 5, hard[v], -1e9).max(axis=1)
    drawn = (start - passage < 90) & (rng.random(len(v)) < 0.5)
    end = np.where(drawn, passage + rng.normal(0, 1, len(v)), end).clip(0)

    clicks = rng.choice([1, 2, 3, 4], len(v), p=[0.2, 0.25, 0.3, 0.25])
    jump = np.repeat(np.arange(len(v)), clicks)
    step = np.arange(len(jump)) - np.repeat(np.cumsum(clicks) - clicks, clicks)
    target = np.where(
        step == clicks[jump] - 1, end[jump], end[jump] + rng.normal(0, 8, len(jump))
    ).clip(0)
    when = opened[viewing] + start + 20 * (np.arange(len(v)) - np.searchsorted(viewing, viewing))
    every = np.arange(len(user))
    kinds = [
        (every, opened, "play", 0.0, None),
        (
            viewing[jump],
            when[jump] + step * 1.5,
            "seek",
            np.where(step == 0, start[jump], np.roll(target, 1)),
            target,
        ),
        (viewing, when + clicks * 1.5, "play", end, None),
        (every, opened + lengths[video] + 600, "stop", lengths[video], None),
    ]
    log = pl.concat(
        pl.DataFrame(
            {
                "user": user[rows],
                "course": course_of[video[rows]],
                "video": video[rows],
                "time": (times * 1e6).astype("datetime64[us]"),
                "action": action,
                "position": position,
                "target": to,
            },
            schema_overrides={"target": pl.Float64},
        )
        for rows, times, action, position, to in kinds
    )

    def named(*columns: str) -> list[pl.Expr]:
        return [pl.format(name + "{}", name).alias(name) for name in columns]

    return {
        "log": log.sort("time").with_columns(
            *named("user", "course", "video"), pl.col("position", "target").round(2)
        ),
        "lengths": pl.DataFrame({"video": range(videos), "length": lengths}).with_columns(
            named("video")
        ),
        "courses": pl.DataFrame(
            {"course": range(4), "group": ["science"] * 2 + ["other"] * 2}
        ).with_columns(named("course")),
    }


def tracking_log(log: pl.DataFrame) -> pl.DataFrame:
    """The events as Open edX writes them, ready for `write_ndjson`."""
    seek = pl.struct(
        id="video",
        code=pl.lit("html5"),
        old_time="position",
        new_time="target",
        type=pl.lit("onSlideSeek"),
    )
    other = pl.struct(id="video", code=pl.lit("html5"), currentTime="position")
    return log.select(
        username="user",
        event_source=pl.lit("browser"),
        event_type=pl.col("action") + "_video",
        time=pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%S%.6f+00:00"),
        context=pl.struct(course_id="course", org_id=pl.lit("simulated"), path=pl.lit("/event")),
        event=pl.when(pl.col("action") == "seek")
        .then(seek.struct.json_encode())
        .otherwise(other.struct.json_encode()),
    )


if __name__ == "__main__":
    folder, tables = Path(sys.argv[1]), course()
    folder.mkdir(parents=True, exist_ok=True)
    tracking_log(tables.pop("log")).write_ndjson(folder / "tracking.log")
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv")
