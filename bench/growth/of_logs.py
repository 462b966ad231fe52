import datetime as dt
import math

from cases import case

SEED = 4127


def moodle_export(rows):
    """Newest first, to the minute, with a few busy pages and many quiet ones."""
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(SEED)
    visit = np.arange(rows) // 9
    user = rng.integers(2, 5 + rows // 300, rows)[visit]
    seconds = rng.integers(0, 200 * 86400, rows)[visit] + rng.integers(0, 900, rows)
    events = pl.DataFrame({"user": user, "seconds": seconds, "page": rng.zipf(1.3, rows) % 120})
    time = dt.datetime(2025, 1, 13) + pl.duration(seconds="seconds")
    return events.sort("seconds", descending=True).select(
        time.dt.strftime("%d/%m/%y, %H:%M").alias("Time"),
        pl.format("Zoë {}", "user").alias("User full name"),
        pl.format("Page: Übung {}", "page").alias("Event context"),
        Description=pl.format("The user with id '{}' viewed the page.", "user"),
        Origin=pl.lit("web"),
    )


def clicks(events):
    from salfast.jumps import simulate

    users = math.ceil(events / 88)
    return simulate.course(users, videos=5 + users // 20, viewings=7, seed=SEED)["log"]


def tracking_log(events, folder):
    from salfast.jumps import simulate

    simulate.tracking_log(clicks(events)).write_ndjson(folder / "tracking.log")
    return folder / "tracking.log"


def fitted(events, folder):
    from salfast import jumps

    return jumps.analyse(clicks(events), folder).suggester


@case("`io.read_navigation`, Moodle's CSV", "rows", 20, 100_000)
def moodle_csv(size, folder):
    from salfast import io

    moodle_export(size).write_csv(folder / "log.csv")
    yield lambda: io.load_navigation(folder / "log.csv", date_order="dmy")


@case("`io.read_navigation`, Moodle's workbook", "rows", 20, 10_000)
def moodle_workbook(size, folder):
    from salfast import io

    moodle_export(size).write_excel(folder / "log.xlsx")
    yield lambda: io.load_navigation(folder / "log.xlsx", date_order="dmy")


@case("`io.read_navigation`, xAPI", "statements", 20, 30_000)
def statements(size, folder):
    import polars as pl

    from salfast import io

    clicks(size).select(
        id=pl.int_range(pl.len()),
        actor=pl.struct(mbox="user"),
        verb=pl.struct(id="action"),
        object=pl.struct(id="video"),
        timestamp=pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%S%.3f+01:00"),
    ).write_ndjson(folder / "log.jsonl")
    yield lambda: io.load_navigation(folder / "log.jsonl")


@case("`io.read_clickstream`, tracking log", "events", 20, 100_000)
def read_tracking_log(size, folder):
    from salfast import io

    path = tracking_log(size, folder)
    yield lambda: io.load_clickstream(path)


@case("`io.read_clickstream`, CSV", "events", 20, 100_000)
def read_clicks(size, folder):
    from salfast import io

    clicks(size).write_csv(folder / "log.csv")
    yield lambda: io.load_clickstream(folder / "log.csv")


@case("`trajectories.analyse`, Moodle's log and a lesson window", "rows", 200, 20_000)
def moodle_trajectories(size, folder):
    from salfast import trajectories

    log = moodle_export(size)
    yield lambda: trajectories.analyse(log, lesson_window=86400, date_order="dmy")


@case("`salfast trajectories`, with every side file", "sessions", 25, 750)
def trajectories_command(size, folder):
    from salfast.trajectories import simulate

    simulate.textbook(max(size // 125, 1), min(size // 25, 5), SEED, stretches=4).write(folder)
    files = [f"--{name}={name}.csv" for name in "graph roster timetable scores groups".split()]
    yield ["trajectories", "log.csv", "--out", "out", *files]


@case("`jumps.complete_jumps`", "events", 20, 100_000)
def complete_jumps(size, folder):
    from salfast import jumps

    events = clicks(size)
    yield lambda: jumps.complete_jumps(events)


@case("`jumps.analyse`", "events", 500, 20_000)
def analyse_jumps(size, folder):
    from salfast import jumps

    events = clicks(size)
    yield lambda: jumps.analyse(events)


@case("`salfast jumps`", "events", 500, 20_000)
def jumps_command(size, folder):
    yield ["jumps", tracking_log(size, folder), "--out", "out"]


@case("`salfast jumps suggest`", "events fitted", 500, 5_000)
def suggest_command(size, folder):
    fitted(size, folder / "out")
    yield ["jumps", "suggest", "out", "--video", "video1", "--position", 200]


@case("`Suggester.load`, and 1,000 times `suggest`", "events fitted", 500, 5_000)
def suggest(size, folder):
    from salfast.jumps import Suggester

    def work():
        suggester = Suggester.load(folder / "out")
        return [suggester.suggest("user1", "video1", 30 + i / 5) for i in range(1000)]

    fitted(size, folder / "out")
    yield work


@case("`jumps.create_app`, the player and 100 suggestions", "events fitted", 500, 5_000)
def player(size, folder):
    from fastapi.testclient import TestClient

    from salfast.jumps import create_app

    def work():
        with TestClient(create_app(suggester, token), "http://localhost") as client:
            for path in ["/?", *(f"/suggest?video=video1&position={i}" for i in range(100))]:
                client.get(f"{path}&token={token}").raise_for_status()

    suggester, token = fitted(size, None), "t" * 32
    yield work
