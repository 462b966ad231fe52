import subprocess
import sys

import pytest

from salfast.scan import simulate

import inputs

PEAK = """
import re, sys, salfast
assert salfast.scan.scan(sys.argv[1], sys.argv[2], fps=eval(sys.argv[3]), workers=1).done
print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024)
"""


@pytest.mark.slow
@pytest.mark.parametrize("fps", [None, 1])
def test_memory_does_not_grow_with_length(tmp_path, fps):
    simulate.encode(tmp_path / "minute.mp4", simulate.screen(60, (320, 200)))
    megabytes = []
    for minutes in (30, 180):
        inputs.repeat(tmp_path / "minute.mp4", tmp_path / f"{minutes}.mp4", minutes)
        command = [sys.executable, "-c", PEAK, tmp_path / f"{minutes}.mp4", tmp_path / str(minutes)]
        megabytes.append(int(subprocess.check_output([*command, str(fps)])))
    assert megabytes[1] < min(megabytes[0] + 50, 400)
