import subprocess
import sys

import pytest

PEAK = """
import re, sys, salfast
assert salfast.classroom.classroom(sys.argv[1], sys.argv[2], workers=1).done
print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024)
"""


@pytest.mark.slow
def test_memory_does_not_grow_with_length(fetched, data, tmp_path):
    def ffmpeg(*words):
        subprocess.run(["ffmpeg", "-v", "error", *words], check=True)

    sources = ("one-by-one-person-detection.mp4", "lecture_input_5.mp4")
    inputs = [word for name in sources for word in ("-i", data / "video" / name)]
    short, long = tmp_path / "short.mp4", tmp_path / "long.mp4"
    ffmpeg(*inputs, *"-map 0:v -map 1:a -t 120 -vf scale=320:180,fps=5 -c:a copy".split(), short)
    ffmpeg("-stream_loop", "14", "-i", short, "-c", "copy", long)
    megabytes = [
        int(subprocess.check_output([sys.executable, "-c", PEAK, path, tmp_path / path.stem]))
        for path in (short, long)
    ]
    print(megabytes)
    assert megabytes[1] < megabytes[0] + 60
