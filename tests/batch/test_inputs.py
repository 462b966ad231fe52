import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from salfast.batch import inputs, planning
from salfast.errors import OptionError


def find(root, *sources):
    found = inputs.find([root / source for source in sources], {".mp4"}, root / "out")
    paths = sorted(os.path.relpath(item.path, root) for item in found.inputs)
    return paths, found.other_files, [error.cause for error in found.errors]


@pytest.fixture
def tree(tmp_path):
    for name in [
        "a/1.mp4",
        "a/b/2.MP4",
        "a/b/._2.MP4",
        "a/notes.txt",
        "a/.trash/3.mp4",
        "c/[x].mp4",
    ]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("x")
    (tmp_path / "a/b/loop").symlink_to(tmp_path / "a")
    (tmp_path / "nothing").mkdir()
    return tmp_path


def test_folders_patterns_and_files(tree):
    assert find(tree, "a") == (["a/1.mp4", "a/b/2.MP4"], 2, [])
    assert find(tree, "a", "a/b/../1.mp4", "a/*.mp4") == find(tree, "a")
    assert find(tree, "?/*.*") == (["a/1.mp4", "c/[x].mp4"], 1, [])
    assert find(tree, "c/[x].mp4", "a/notes.txt") == (["a/notes.txt", "c/[x].mp4"], 0, [])


def test_sources_that_give_nothing_are_errors(tree):
    causes = ["the folder holds no recording", "no recording matches", "no such file or directory"]
    assert find(tree, "nothing", "*.avi", "gone.mp4") == ([], 0, causes)


@given(st.lists(st.integers(1, 1000), max_size=40), st.integers(1, 9))
def test_shards_divide_the_inputs_evenly(sizes, count):
    items = [inputs.Input(str(i), str(i), size, 0) for i, size in enumerate(sorted(sizes)[::-1])]
    shards = planning.balanced(items, count)
    assert sorted(item for shard in shards for item in shard) == sorted(items)
    loads = [sum(item.size for item in shard) for shard in shards]
    assert max(loads, default=0) - min(loads, default=0) <= max(sizes, default=0)


@pytest.mark.parametrize("shard", ["2/2", "1", "-1/2", "a/b", "0/0", (3, 2)])
def test_bad_shards(shard):
    with pytest.raises(OptionError, match="I/N"):
        inputs.parse_shard(shard)
