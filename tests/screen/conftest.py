import functools

import pytest

from salfast.screen import screen

import clips
import toy_nets
from toy_nets import page

#: Five pages, each with the second at which it appears. Their shares can be worked out by hand.
PAGES = {
    0: ("https://www.Google.com/search?q=storm", page((0, 0, 320, 96, "list"))),
    4: ("https://a.example/", page((0, 0, 160, 192, "text"), (192, 0, 320, 96, "red"))),
    11: ("https://www.google.com/search?q=hail", page((0, 96, 320, 192, "list"))),
    14: (
        "https://b.example/",
        page((0, 0, 64, 96, "green"), (96, 96, 160, 192, "red"), (240, 0, 256, 96, "red")),
    ),
    23: ("https://c.example/", page((0, 0, 320, 48, "heading"), (0, 96, 320, 192, "text"))),
}
SECONDS = 28


@pytest.fixture(scope="session")
def film(tmp_path_factory):
    shown = [PAGES[max(t for t in PAGES if t <= i / 2)][1] for i in range(2 * SECONDS)]
    path = tmp_path_factory.mktemp("film") / "film.mp4"
    return clips.write(path, shown, rate=2, options={"qp": "0"})


@pytest.fixture
def study(film, tmp_path):
    """A folder with p1.mp4, and timeline.csv on a clock that is 1,000 s ahead."""
    (folder := tmp_path / "study").mkdir()
    (folder / "p1.mp4").write_bytes(film.read_bytes())
    rows = [f"{1000 + time - 0.5},{url}" for time, (url, _) in PAGES.items()]
    (folder / "timeline.csv").write_text("\n".join(["time,url", *rows]))
    return folder


@pytest.fixture
def run(tmp_path, out):
    """`screen` with the toy nets."""
    return functools.partial(screen, out=out, **toy_nets.both(tmp_path))
