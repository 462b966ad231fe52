import contextlib
import itertools
import json
import os
import shutil
import tempfile
from pathlib import Path

from cases import case

#: Inputs that several cases use are made once.
KEPT = tempfile.TemporaryDirectory()
MINUTES = 45


def copy_of(name, make, folder):
    if not (source := Path(KEPT.name, name)).exists():
        make(source)
    return shutil.copytree(source / "out", folder / "out", copy_function=os.link)


@contextlib.contextmanager
def visitor(command, folder, *options):
    """A blank page of Chromium, and the address of a server that has started."""
    from urllib.request import urlopen

    from playwright.sync_api import sync_playwright

    from servers import serving

    with serving(command, folder, *options) as (_, url), sync_playwright() as playwright:
        urlopen(url).close()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(), url
        browser.close()


def lesson(path, seconds):
    from salfast.classroom import simulate
    from salfast.scan.simulate import encode

    frames = simulate.lesson([True] * (1 + seconds // 180), 2027, (320, 180), 5)
    encode(path, itertools.islice(frames, 5 * seconds), 5, preset="veryfast")
    return path


def analysed(lessons, folder):
    """Results with random features, since analysing hundreds of hours would take too long."""

    def make(root):
        import numpy as np
        import polars as pl

        from salfast.classroom import columns, shots
        from salfast.io.folder import Entry, ResultFolder
        from salfast.io.results import write_part

        store, rng = ResultFolder.create(root / "out", "classroom"), np.random.default_rng(2027)
        video, starts = lesson(root / "a.mp4", 10), np.arange(6 * MINUTES) * 10.0
        entries, scales = [], columns.VISUAL | columns.TEACHER | columns.SPEECH
        for number in range(lessons):
            scenes = np.sort(rng.integers(0, 40, len(starts)))
            rows = pl.DataFrame(
                {
                    name: x + unit * rng.normal(0, 0.2, 40)[scenes]
                    for name, (x, unit) in scales.items()
                }
            ).with_columns(
                start=starts,
                end=starts + 10,
                colour=rng.dirichlet(np.ones(128), 40).astype(np.float32)[scenes],
                event=pl.lit("lecture"),
            )
            os.link(video, path := root / f"{number}.mp4")
            entries.append(Entry(str(path), key := rng.bytes(16).hex()))
            facts = {"lesson": f"L{key[:15]}", "course": str(number % 4), "duration": 60 * MINUTES}
            with store.drafting(key) as draft:
                bounds = shots.clip_bounds(60.0 * MINUTES, 180.0)
                write_part(draft, "micro_clips", 0, rows)
                write_part(draft, "shots", 0, shots.shots_of(rows, bounds))
                draft.write(
                    "record.json",
                    json.dumps(
                        {"summary": facts, "parameters": {"grouping": shots.VERSION}}
                    ).encode(),
                )
        store.log({}, entries)

    return copy_of(f"{lessons} lessons", make, folder)


def labels_of(out, count, coders=1):
    """A table of random labels, beside the result folder."""
    import numpy as np
    import polars as pl

    from salfast.classroom import Coding

    with Coding(out) as coding:
        clips = coding.clips().sample(count, shuffle=True, seed=2027)
    rows = clips.join(pl.DataFrame({"coder": list("abc"[:coders])}), how="cross")
    rows = rows.with_columns(label=np.random.default_rng(2027).random(len(rows)) < 0.3)
    rows.write_csv(path := out.with_name("labels.csv"))
    return path


def coded(lessons, folder, labels=None, coders=1):
    from salfast.classroom import import_labels

    out = analysed(lessons, folder)
    import_labels(out, labels_of(out, labels or 4 * lessons, coders))
    return out


@case("`salfast classroom --features visual`", "s of video", 10, 60)
def measure(size, folder):
    yield ["classroom", lesson(folder / "a.mp4", size), "--out=out", "--features=visual"]


@case("`classroom.classroom`, with the teacher", "s of video", 1, 15)
def measure_all(size, folder):
    from salfast.classroom import classroom

    path = lesson(folder / "a.mp4", size)
    yield lambda: classroom(path, tempfile.mkdtemp(dir=folder))


@case("`classroom.Coding`", "lessons", 3, 30)
def opening(size, folder):
    from salfast.classroom import Coding

    out = coded(size, folder)
    yield lambda: Coding(out).clips()


@case("`classroom.Coding`: label, queue, shots, similar, undo", "lessons", 3, 30)
def labelling(size, folder):
    from salfast.classroom import Coding

    def work():
        clip = coding.queue("a")["clip"][0]
        coding.label("a", clip, True)
        coding.queue("a"), coding.shots(clip, "a"), coding.similar(clip), coding.undo("a")

    with Coding(coded(size, folder, min(4 * size, 120))) as coding:
        yield work


@case("`classroom.Coding.queue` after a label", "labels", 10, 100)
def many_labels(size, folder):
    from salfast.classroom import Coding

    with Coding(coded(300 if size > 10 else 3, folder, size)) as coding:
        clips = iter(coding.queue("a")["clip"])
        yield lambda: (coding.label("a", next(clips), True), coding.queue("a"))


@case("`salfast classroom queue`", "lessons", 3, 30)
def queue(size, folder):
    yield ["classroom", "queue", coded(size, folder), "--coder=a"]


@case("`salfast classroom evaluate`", "labels", 10, 100)
def evaluate(size, folder):
    yield ["classroom", "evaluate", coded(max(3 * size // 10, 3), folder, size)]


@case("`salfast classroom import`", "lessons", 3, 30)
def import_table(size, folder):
    out = analysed(size, folder)
    yield ["classroom", "import", out, labels_of(out, 15 * size, 3)]


@case("`salfast classroom export`", "lessons", 3, 30)
def export_table(size, folder):
    yield ["classroom", "export", coded(size, folder, 15 * size, 3), "--out=all.csv"]


@case("`classroom.export_labels` and `import_labels`, ELAN", "lessons", 3, 30)
def elan(size, folder):
    from salfast.classroom import export_labels, import_labels

    out = coded(size, folder, 15 * size, 3)
    yield lambda: import_labels(out, export_labels(out, tempfile.mkdtemp(dir=folder)))


@case("The classroom coder's page: first paint", "lessons", 3, 30)
def first_paint(size, folder):
    def work():
        page.goto("about:blank")
        page.goto(f"{url}#coder=a")
        page.wait_for_selector("#timeline .shot")

    with visitor("classroom", coded(size, folder, min(4 * size, 120))) as (page, url):
        yield work


@case("The classroom coder's page: a label", "lessons", 3, 30)
def label(size, folder):
    with visitor("classroom", coded(size, folder, min(4 * size, 120))) as (page, url):
        page.goto(f"{url}#coder=a")
        page.wait_for_selector("#timeline .shot")
        yield lambda: (page.keyboard.press("y"), page.evaluate("lastAction"))


@case("The classroom coder's page: converting the last clip", "min of lesson", 1, 18)
def conversion(size, folder):
    import subprocess
    import threading

    from salfast.classroom.media import convert

    source = ["-f", "lavfi", "-i", "testsrc=d=10:s=160x90:r=30", "-f", "lavfi", "-i", "sine=d=10"]
    for arguments in (
        [*source, "-c:a", "aac", folder / "part.mov"],
        [
            "-stream_loop",
            str(6 * size - 1),
            "-i",
            folder / "part.mov",
            "-c",
            "copy",
            folder / "a.mov",
        ],
    ):
        subprocess.run(["ffmpeg", "-v", "error", *arguments], check=True)
    span = 60 * size - 30, 60 * size
    yield lambda: convert(str(folder / "a.mov"), *span, folder / "clip.mp4", threading.Event())
