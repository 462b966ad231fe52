import os

from cases import case


def recording(path, seconds):
    from salfast.scan import simulate

    simulate.encode(path, simulate.screen(seconds, (640, 360), seed=2027), preset="ultrafast")
    return path


def archive(folder, count):
    (folder / "archive").mkdir()
    first = recording(folder / "first.mp4", 0.2)
    for number in range(count):
        os.link(first, folder / f"archive/{number}.mp4")
    return folder / "archive"


def scanned(folder, count):
    from salfast.scan import scan

    return scan(archive(folder, count), folder / "out", fps=1)


@case("`io.read_frames`", "s of 360p", 1, 20)
def read_frames(size, folder):
    from salfast import io

    path = recording(folder / "a.mp4", size)
    yield lambda: sum(1 for _ in io.read_frames(path))


@case("`salfast scan`", "s of 360p", 1, 30)
def scan_one(size, folder):
    yield ["scan", recording(folder / "a.mp4", size), "--out", "out"]


@case("`salfast scan --format csv`", "files", 1, 120)
def scan_many(size, folder):
    yield ["scan", archive(folder, size), "--out", "out", "--format", "csv"]


@case("`io.read_results`", "files", 1, 120)
def read_results(size, folder):
    from salfast import io

    out = scanned(folder, size).folder
    yield lambda: io.read_results(out)


@case("`salfast status`", "files", 1, 120)
def status(size, folder):
    yield ["status", scanned(folder, size).folder]


@case("`salfast --help`", "run", 1, 1)
def usage(size, folder):
    yield ["--help"]


@case("`salfast doctor`", "run", 1, 1)
def doctor(size, folder):
    yield ["doctor"]
