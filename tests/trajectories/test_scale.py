import subprocess
import sys

import pytest

from salfast import io
from salfast.trajectories import simulate

RUN = """
import re, sys, salfast
files = {name: f"{sys.argv[1]}/{name}.csv" for name in sys.argv[2:]}
salfast.trajectories.analyse(out=f"{sys.argv[1]}/out", **files)
print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024)
"""


@pytest.mark.slow
def test_a_study_the_size_of_the_papers(tmp_path):
    study = simulate.textbook(classes=124, lessons=12)
    study.write(tmp_path)
    megabytes = int(subprocess.check_output([sys.executable, "-c", RUN, tmp_path, *vars(study)]))
    assert megabytes < 8000
    assert io.read_results(tmp_path / "out", "sessions")["cluster_delta"].count() == 37_200
    assert io.read_results(tmp_path / "out", "comparison")["adjusted_rand"][0] > 0.97
