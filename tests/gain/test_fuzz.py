"""Whatever is done to a study's files, reading them gives a result or a SalfastError."""

import contextlib
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from salfast import gain
from salfast.errors import InputError, SalfastError
from salfast.gain import words
from salfast.io.via import read_via
from salfast.nets import ImageTypeNet
from salfast.screen.blacklist import matching, read_blacklist
from salfast.screen.manifest import Session, read_sessions

import toy_nets

pytestmark = pytest.mark.filterwarnings("ignore::salfast.errors.SalfastWarning")
SHAPES = [
    {"name": "rect", "x": 1, "y": 2, "width": 30, "height": 40},
    {"name": "ellipse", "cx": 9, "cy": 9, "rx": 3, "ry": 4, "theta": 1},
    {"name": "polygon", "all_points_x": [0, 5, 5], "all_points_y": [0, 0, 5]},
]
REGIONS = [{"shape_attributes": s, "region_attributes": {"class": "text"}} for s in SHAPES]
ODD = [
    *"0 -1 1e18 1e400 nan inf null true [] {} * ^a$ % \\ \\ud800 \\u0000 1,5 9:99 NA total".split(),
    *"\"',;()<>#/:\xad\u2029\ufeff\xfc\uff13\xb2",
    *"<p> </b> <frameset> <svg> <select>".split(),
    *("", " ", "\t", "\n", "\r", "\0", "9" * 400, "2024-03-25 12:00", "focus", "close", "query"),
]


def classes(path):
    net = ImageTypeNet(toy_nets.nearest(path.with_name("n.onnx"), toy_nets.TYPES), path)
    return net.predict([toy_nets.page()])


def saved(path):
    (folder := path.parent / "pages" / "ann").mkdir(parents=True, exist_ok=True)
    path.replace(folder / path.name)
    return gain.text_features(folder.parent, blacklist="b.org")


#: By file name: a valid file, and what reads it.
FILES = {
    "scores.csv": (
        "id,pre,post,max,topic,age,group\na,3,7.5,10,x,21,u\nb,2,4,,x,,v\nc,0,6,12,y,30,u\n",
        lambda path: gain.load_study(scores=path, columns=["age", "group"]),
    ),
    "log.csv": (
        "time,event,tab,url,query,rank,x,y,scroll\n0,load,1,https://bing.com/search?q=a,,,,,\n"
        "2,query,1,,a b,,,,\n3,click,1,b.org,,2,,,\n4,focus,2,b.org,,,,,\n5,mouse,2,,,,3,4,\n"
        "6,scroll,2,,,,,,90\n7,blur,,,,,,,\n",
        gain.behaviour_features,
    ),
    "timeline.csv": (
        "user,start,end,url,active\np,0:01,0:04,a,1\np,0:05,0:09,b,0\nq,0:08,1:00,c,1\n",
        gain.behaviour_features,
    ),
    "log.json": (
        '[{"user": "p", "clicks": [{"url": "a", "rank": 2, "time": 5}]},\n'
        '{"user": "q", "time": 1, "event": "focus", "url": "b"}]',
        gain.behaviour_features,
    ),
    "manifest.csv": (
        "recording,participant,timeline,offset,start,end,crop\n"
        "a.mp4,p,a.csv,1000.5,0:04,14,9x9+0+0\nb.mp4,q,,2024-03-25 12:00,,,1 2 3 4\n",
        lambda path: read_sessions(path, Session(), None, None).match(["/a.mp4"]),
    ),
    "blacklist.csv": (
        "url,why\ngoogle.*/search,search\n# none\nmaps/@52.3,x\n",
        lambda path: [*matching("https://google.de/search", read_blacklist(path, None))],
    ),
    "own.dic": (
        "%\n1\tself (Self)\n02\tjoy\n%\ni\t1\nhapp*\t2\n(1) like*\t2\nkind of 1 2\n:)\t(1)1/2\n",
        lambda path: gain.read_dictionary(path).count(words.Tokens.of(["I like kind of :)", ""])),
    ),
    "page.html": (
        '<meta charset=utf-8><link rel=canonical href="https://a.org/x"><body><p>It is <b>a</b> '
        "storm.<br>We run!<div hidden><p>no</div><iframe src=x></iframe><ul><li><img src=a></ul>",
        saved,
    ),
    "via.json": (json.dumps({"a": {"filename": "a.png", "regions": REGIONS}}), read_via),
    "net.json": (
        '{"classes": ["a", "b"], "mean": [0.4, 0.4, 0.4], "std": 0.2, "area": 9}',
        classes,
    ),
}
EDITS = st.lists(
    st.tuples(st.integers(0, 999), st.integers(0, 2), st.sampled_from(ODD) | st.text(max_size=3)),
    min_size=1,
    max_size=4,
)


def edited(text, edits):
    """Each edit replaces none, one or two of the words and marks."""
    parts = re.findall(r"[\w.]+|\W", text)
    for place, count, new in edits:
        place %= len(parts)
        parts[place : place + count] = [new]
    return "".join(parts).encode()


def read(folder, name, content):
    (folder / name).write_bytes(content)
    return FILES[name][1](folder / name)


@pytest.mark.parametrize("name", FILES)
def test_the_files_are_valid(tmp_path, name):
    assert read(tmp_path, name, FILES[name][0].encode()) is not None


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=12)
@given(change=EDITS | st.binary(max_size=40))
def test_a_result_or_an_error(tmp_path, name, change):
    content = change if isinstance(change, bytes) else edited(FILES[name][0], change)
    with contextlib.suppress(SalfastError):
        assert read(tmp_path, name, content) is not None


BOMBS = [
    ("own.dic", "%\n1 a\n%\na" + " " * 100_000 + "b", "line 4 is over the limit"),
    ("own.dic", "%\n" + "".join(f"{n} c{n}\n" for n in range(1001)) + "%\na 1", "more categories"),
    ("blacklist.csv", "a\n" * 600_000, "larger than the limit of 1 MB"),
    ("net.json", "[" * 100_000, "not valid JSON"),
    ("via.json", FILES["via.json"][0].replace("30", "9" * 400), "not labels"),
    ("via.json", FILES["via.json"][0].replace("a.png", "\\u0000"), "not the name of a file"),
]


@pytest.mark.parametrize(("name", "text", "cause"), BOMBS, ids=range(len(BOMBS)))
def test_past_the_limits(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, name, text.encode())
