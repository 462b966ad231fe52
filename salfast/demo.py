"""`python -m salfast.demo DIR` runs each command on a simulated study, and links the reports."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from salfast.report.page import render
from salfast.screen.pages import browser


class Step(NamedTuple):
    title: str
    planted: str
    package: str
    """Its module `simulate` writes the inputs."""
    inputs: str
    commands: list[str]
    pages: dict[str, str]


def _files(folder: str, names: str) -> str:
    return " ".join(f"--{name} {folder}/{name}.csv" for name in names.split())


STEPS = [
    Step(
        "Knowledge gain from screen recordings",
        "Learners who see more pictures gain more.",
        "gain",
        "inputs/search",
        ["gain inputs/search --out gain --repeats 1 --trees 40 --permutations 99"],
        {"Can the gain be predicted?": "gain/report.html"}
        | ({"What the learners saw": "gain/screen/report.html"} if browser() else {}),
    ),
    Step(
        "Classroom video retrieval",
        "A fifth of the clips show group work, which two simulated coders call useful.",
        "classroom",
        "inputs/lessons",
        [
            "classroom inputs/lessons --out classroom --features visual",
            "classroom import classroom inputs/lessons/labels.csv",
            "classroom evaluate classroom",
        ],
        {"Lessons": "classroom/report.html", "Evaluation": "classroom/evaluation.html"},
    ),
    Step(
        "Navigation trajectories",
        "Classes use a digital textbook in different ways, and a few pupils stray.",
        "trajectories",
        "inputs/textbook",
        [
            "trajectories inputs/textbook/log.csv --out trajectories "
            + _files("inputs/textbook", "graph roster timetable scores groups")
        ],
        {"Kinds of use": "trajectories/report.html"},
    ),
    Step(
        "Jumping back in lecture video",
        "Learners rewind to the starts of difficult passages.",
        "jumps",
        "inputs/course",
        [
            "jumps inputs/course/tracking.log --out jumps "
            + _files("inputs/course", "lengths courses")
        ],
        {"Jumps and suggestions": "jumps/report.html"},
    ),
    Step(
        "Interactive image search",
        "A simulated searcher looks for one kind of picture with each of three systems.",
        "imagesearch",
        "inputs/pictures",
        ["images index inputs/pictures --out images", "images compare images --queries 2"],
        {"Which system finds more?": "images/comparison.html"},
    ),
    Step(
        "Scanning any recording",
        "A screen, a lecture and a camera, with cuts and still stretches.",
        "scan",
        "inputs/recordings",
        ["scan inputs/recordings --out scan"],
        {"Activity and key frames": "scan/report.html"},
    ),
]


def run(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for step in STEPS:
        print(f"\n{step.title}", flush=True)
        _module(folder, f"salfast.{step.package}.simulate", step.inputs)
        for command in step.commands:
            print(f"$ salfast {command}", flush=True)
            _module(folder, "salfast", *command.split())
    page = render(
        "salfast.report", "demo.html", title="A simulated study", contents="", steps=STEPS
    )
    (folder / "index.html").write_text(page, "utf-8")
    return folder / "index.html"


def _module(folder: Path, *arguments: str) -> None:
    if status := subprocess.call([sys.executable, "-m", *arguments], cwd=folder):
        raise SystemExit(status)


if __name__ == "__main__":
    print(f"\nOpen {os.path.abspath(run(Path(sys.argv[1] if sys.argv[1:] else 'demo')))}")
