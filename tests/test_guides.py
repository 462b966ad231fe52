"""Each guide's commands run in order on simulated files. What is in [brackets] is left out."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from salfast import classroom
from salfast.classroom import simulate as lessons
from salfast.gain import simulate as search
from salfast.imagesearch import simulate as pictures
from salfast.jumps import simulate as online
from salfast.scan import simulate as video
from salfast.trajectories import simulate as textbook

from servers import serving

ROOT = Path(__file__).parents[1]
GUIDES = {
    page.stem: commands
    for page in sorted(ROOT.glob("docs/*.md"))
    if (
        commands := [
            shlex.split(re.sub(r"\[.*?\]", "", line), comments=True)
            for block in re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.S)
            for line in re.findall(r"(?m)^salfast (.*)", block.replace("\\\n", ""))
        ]
    )
}
PLACEHOLDERS = {"INPUT...": "recordings", "DIR": "out", "VIDEO": "video0", "USER": "user1"}


def write(name, *lines):
    Path(name).write_text("\n".join(lines))


def recordings(folder="recordings"):
    video.encode(Path(folder, "a.mp4"), video.screen(3, (640, 400)))
    write("manifest.csv", "recording,participant", f"{folder}/a.mp4,p1")


def gain():
    search.write_study("study", 24, recordings=False)
    search.write_study("new-sessions", 2, seed=1, recordings=False)


def trajectories():
    textbook.textbook(2, 2).write(Path())
    Path("graph.csv").rename("contents.csv")


def cluster():
    recordings("archive")
    write("sequences.csv", "sequence,x", "a,0", "a,1", "b,2")
    write("visits.csv", "sequence,page,dwell", "a,p,1", "a,q,2", "b,q,3")
    write("pages.csv", "page,p,q", "p,0,1", "q,1,0")


def labelled():
    shape = {"name": "rect", "x": 0, "y": 30, "width": 600, "height": 300}
    regions = [{"shape_attributes": shape, "region_attributes": {"class": "text"}}]
    labels = {p.name: {"filename": p.name, "regions": regions} for p in Path().glob("frames/*.png")}
    write("frames/labelled.json", json.dumps(labels))


def finished_study():
    shutil.rmtree("index")
    shutil.copytree(ROOT / "tests/samples/images-1", "index")
    shutil.copy("index/study.sqlite", "index/searches.sqlite")


#: What a reader has, or has done, before the first command that starts so.
BEFORE = {
    "classroom lessons/": lambda: lessons.write_study(Path("lessons"), 2, 5),
    "classroom evaluate": lambda: classroom.import_labels("coded", "lessons/labels.csv"),
    "classroom import": lambda: classroom.export_labels("coded", "elan"),
    "gain check": gain,
    "images index": lambda: pictures.write_images("photos", 5),
    "images serve": lambda: write("tasks.csv", "task,kind,text", "a,exploratory,Find charts."),
    "images report": finished_study,
    "jumps tracking.log": lambda: online.tracking_log(online.course(users=10)["log"]).write_ndjson(
        "tracking.log"
    ),
    "models teach": lambda: pictures.write_images("examples", 5),
    "models check": labelled,
    "scan archive/": cluster,
    "scan INPUT": recordings,
    "screen recordings/": recordings,
    "trajectories": trajectories,
}


@pytest.mark.slow
@pytest.mark.parametrize("guide", GUIDES)
def test_commands(guide, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steps = dict(BEFORE)
    for words in GUIDES[guide]:
        for start in [start for start in steps if " ".join(words).startswith(start)]:
            steps.pop(start)()
        words = [PLACEHOLDERS.get(word, word) for word in words]
        if "--slurm" in words:  # tests/batch submits to a Slurm of its own
            assert run(*words, "--dry-run")
            words = words[: words.index("--slurm")]
        if words[1:2] == ["serve"]:
            with serving(words[0], *words[2:]) as (_, url), urllib.request.urlopen(url) as page:
                assert b"<h1>" in page.read()
        else:
            assert run(*words)


def run(*words):
    done = subprocess.run([sys.executable, "-m", "salfast", *words], capture_output=True, text=True)
    assert done.returncode == 0, (words, done.stderr)
    return done.stdout
