"""A simulated textbook study with planted structure: `python -m salfast.trajectories.simulate DIR`.

In each lesson a class follows one of six routes: three stretches of the book, each read forwards or
backwards. Pupils glance at distant pages now and then, and some do so far more than others. Those
score lower in "competency"; "motivation" is noise. Teacher B allows more straying than teacher A.
"""

import sys
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import polars as pl

PAGES, CHAPTERS, SECTIONS = 725, 6, 60
CLASS_SIZE, ROUTE_PAGES, LESSON_SECONDS = 25, 18, 2400


@dataclass(frozen=True)
class Study:
    log: pl.DataFrame
    graph: pl.DataFrame
    roster: pl.DataFrame
    timetable: pl.DataFrame
    scores: pl.DataFrame
    groups: pl.DataFrame

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for field in fields(self):
            getattr(self, field.name).write_csv(folder / f"{field.name}.csv")


def textbook(classes: int = 6, lessons: int = 4, seed: int = 0, *, stretches: int = 3) -> Study:
    """One session for each pupil and lesson, with about 21 clicks."""
    rng = np.random.default_rng(seed)
    first_page = 1 + CHAPTERS + SECTIONS
    names = np.array(
        ["home"]
        + [f"chapter {i + 1}" for i in range(CHAPTERS)]
        + [f"section {i + 1:02d}" for i in range(SECTIONS)]
        + [f"page {i + 1:03d}" for i in range(PAGES - first_page)]
    )
    parents = np.concatenate(
        [
            np.zeros(CHAPTERS, int),
            1 + np.arange(SECTIONS) * CHAPTERS // SECTIONS,
            1 + CHAPTERS + np.arange(PAGES - first_page) * SECTIONS // (PAGES - first_page),
        ]
    )
    onwards = np.arange(first_page, PAGES - 1)
    edges = np.r_[parents, onwards], np.r_[np.arange(1, PAGES), onwards + 1]
    openings = np.linspace(first_page, PAGES - ROUTE_PAGES, stretches).astype(int)

    pupils = classes * CLASS_SIZE
    teacher = np.arange(pupils) // CLASS_SIZE % 2
    habit = rng.beta(2, 5, pupils)
    straying = habit * np.where(teacher, 0.42, 0.24)
    sessions, pages, times, routes, starts = [], [], [], [], []
    for lesson in range(classes * lessons):
        group, route = lesson % classes, (lesson + lesson // classes) % (2 * stretches)
        plan = (openings[route // 2] + np.arange(ROUTE_PAGES))[:: -1 if route % 2 else 1]
        pace = rng.gamma(12, size=ROUTE_PAGES)
        starts.append(1_486_368_000 + lesson // classes * 7 * 86400 + group % 6 * 3600)
        for pupil in range(group * CLASS_SIZE, (group + 1) * CLASS_SIZE):
            glances = np.flatnonzero(rng.random(ROUTE_PAGES) < 0.08 + straying[pupil]) + 1
            path = np.insert(plan, glances, rng.integers(0, PAGES, len(glances)))
            dwells = pace * rng.gamma(8, size=ROUTE_PAGES)
            dwells = np.insert(
                dwells, glances, rng.gamma(4, 4 + 60 * straying[pupil], len(glances))
            )
            clock = (np.cumsum(dwells) - dwells) / dwells.sum() * (LESSON_SECONDS - 120)
            sessions.append((pupil, lesson, len(path)))
            pages.append(path)
            times.append(starts[-1] + rng.uniform(0, 60) + clock)
            routes.append(route)

    users = np.array([f"pupil{i:04d}" for i in range(pupils)])
    who, when, clicks = np.array(sessions).T
    ids = np.array(
        [f"{users[pupil]}-{lesson // classes}" for pupil, lesson in zip(who, when, strict=True)]
    )
    begins = np.array(starts, "datetime64[s]").astype("datetime64[ms]")
    return Study(
        log=pl.DataFrame(
            {
                "user": np.repeat(users[who], clicks),
                "session": np.repeat(ids, clicks),
                "page": names[np.concatenate(pages)],
                "time": (np.concatenate(times) * 1000).astype("datetime64[ms]"),
            }
        ).sort("time", maintain_order=True),
        graph=pl.DataFrame({"source": names[edges[0]], "target": names[edges[1]]}),
        roster=pl.DataFrame(
            {
                "user": users,
                "class": [f"class {i // CLASS_SIZE + 1}" for i in range(pupils)],
                "teacher": np.array(["A", "B"])[teacher],
                "role": "pupil",
            }
        ),
        timetable=pl.DataFrame(
            {
                "class": [f"class {i % classes + 1}" for i in range(classes * lessons)],
                "start": begins,
                "end": begins + np.timedelta64(LESSON_SECONDS, "s"),
            }
        ),
        scores=pl.DataFrame(
            {
                "user": users,
                "competency": (70 - 45 * habit + rng.normal(0, 7, pupils)).round(1),
                "motivation": rng.normal(3, 0.7, pupils).round(1),
            }
        ),
        groups=pl.DataFrame({"session": ids, "group": [f"route {route + 1}" for route in routes]}),
    )


if __name__ == "__main__":
    textbook().write(Path(sys.argv[1]))
