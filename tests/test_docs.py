"""The Python examples in the docs run as they stand."""

import re
from pathlib import Path

import pytest

from salfast.jumps import simulate as online
from salfast.scan import scan
from salfast.trajectories import simulate

import clips

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    f"{page.name} {number}": code
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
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
