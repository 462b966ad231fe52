"""The Python examples in the docs run as they stand."""

import re
import runpy
from pathlib import Path

import pytest

from salfast.jumps import simulate as online
from salfast.scan import scan
from salfast.trajectories import simulate

import clips

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLES = {
    f"{page.name} {number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("recordings").mkdir()
    scan(clips.write("recordings/lesson.mp4", clips.moving(30)), "out")
    simulate.textbook(1, 2).write(tmp_path)
    online.tracking_log(online.course(users=10)["log"]).write_ndjson("tracking.log")
    names = {}
    exec(EXAMPLES[name], names)
    assert not getattr(names.get("outcome"), "failed", None)


def test_the_api_reference_is_current():
    lines = runpy.run_path(str(ROOT / "docs/api.py"))["lines"]()
    assert (ROOT / "docs/api.md").read_text("utf-8") == "\n".join(lines) + "\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
