import math
import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from salfast import gain
from salfast.errors import InputError, SalfastWarning
from salfast.gain import lexicon, pages, words

PAGE = """<!doctype html><title>Not read</title><script>var not_read</script><style>p {}</style>
<nav><ul><li><a href=/>Home</a><li><a name=top>Help</a></ul></nav>
<p>The <b>th</b>under is very loud. Dr. Jones measured
the electrical activity, and it was dangerous!<br>We sleep.</p><p></p>
<div hidden><p>Not read <span style="display:none">at all</span></p></div>
<ol><li>A cat sat<li><img src=a><noscript><img src=a></noscript></ol>
<video>Not read</video><audio></audio><object></object><embed>
<iframe src="https://www.youtube.com/embed/1"></iframe><iframe src=advert></iframe>"""
GERMAN = "<p>Am 3. Mai zog ein schönes Ge&shy;witter über die Stadt, und es regnete nicht.</p>"
DIC = """%
1\tpronoun (Pronouns)
\t2\tposemo
03\thedge
4\tcompare
%
i\t1
happ*\t2
happen*\t3
happy\t2\t1
kind\t2
kind of\t3
kind of a\t4
(i) like*\t2
(pronoun) love\t4
like\t(02 134)2/4
:)\t2
"""


@pytest.fixture
def measure(tmp_path):
    def run(content, **options):
        file = tmp_path / "page.html"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return gain.page_features(file, **options).row(0, named=True)

    return run


@pytest.fixture
def dic(tmp_path):
    (tmp_path / "own.dic").write_text(DIC)
    return tmp_path / "own.dic"


def test_a_page_worked_by_hand(measure):
    found = measure(PAGE)
    counts = {"link": 1, "oth_ul": 1, "ol": 1, "script": 1, "img": 1, "vid": 2, "aud": 1, "obj": 2}
    assert {name: found[f"h_{name}"] for name in counts} == counts
    assert (found["language"], found["c_word"], found["h_p"]) == ("en", 22, 17)
    # Running text: sentences of 5, 10 and 3 words, with 7 + 19 + 3 syllables and three long words.
    expected = {
        "c_char": 95 / 22,
        "c_sentence": 6,
        "c_gi": 0.4 * (6 + 100 * 3 / 18),
        "c_smog": 1.043 * math.sqrt(30) + 3.1291,
        "c_fk": 0.39 * 6 + 11.8 * 29 / 18 - 15.59,
        "c_noun": 6 / 22,  # Home, thunder, Dr, Jones, activity, cat
        "c_verb": 6 / 22,  # Help, is, measured, was, sleep, sat
        "c_adj": 3 / 22,
        "c_oth": 7 / 22,
        "c_comma": 1 / 22,
        "w_pronoun": 2 / 22,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_german(measure):
    found = measure(GERMAN)
    assert (found["language"], found["c_word"], found["c_sentence"]) == ("de", 14, 14)
    counts = {"c_noun": 3, "c_verb": 2, "c_adj": 1, "c_syllable": 20, "w_negation": 1}
    assert {name: found[name] * 14 for name in counts} == pytest.approx(counts)
    assert found["w_positive"] * 14 == pytest.approx(1)
    assert found["c_ease"] == pytest.approx(180 - 14 - 58.5 * 20 / 14)


@pytest.mark.parametrize(
    ("language", "spoken"),
    [
        ("en", "make ta-ble want-ed jumped ra-di-o na-tion be-ing box-es makes use-ful did-n't"),
        ("de", "Ei-er Quel-le Häu-ser Ge-wit-ter See The-a-ter Lie-be"),
    ],
)
def test_syllables(language, spoken):
    word = pl.col("word").str.replace_all("-", "").str.to_lowercase()
    found = pl.DataFrame({"word": spoken.split()}).select(lexicon.syllables(word, language))
    assert found.to_series().to_list() == [each.count("-") + 1 for each in spoken.split()]


@pytest.mark.parametrize("encoding", ["windows-1252", "iso-8859-15", "utf-16", "utf-8-sig"])
def test_a_page_is_read_in_its_own_encoding(measure, encoding):
    declared = "" if "utf" in encoding else f"<meta charset={encoding}>"
    assert measure((declared + GERMAN).encode(encoding)) == measure(GERMAN)


@pytest.mark.parametrize(
    ("content", "cause", "measured"),
    [
        (b"", "the file is empty", False),
        (b"<html><body> <script>go()</script>", "the page is empty", False),
        (b"<frameset><frame src=a></frameset>", "the page is empty", False),
        (b"%PDF-1.7 and more", "binary", False),
        (np.random.default_rng(0).bytes(5000), "binary", False),
        (("Гроза идёт " * 9).encode("cp1251"), "not in the encoding", False),
        ((GERMAN * 2).encode("cp1252"), "some letters are unreadable", True),
        (b"Il pleut sur la ville. " * 50, "neither English nor German", True),
        (b"<div>" * 100_000, "nest 100,000 deep", False),
        (b"<b id=%d>" * 5000 % (*range(5000),) + b"<p>x" * 5000, "nest 5,000 deep", False),
    ],
    ids=range(10),
)
def test_bad_pages_are_named(measure, content, cause, measured):
    with pytest.warns(SalfastWarning, match=f"page.html: .*{cause}"):
        assert (measure(content)["c_word"] is not None) == measured


def test_a_page_of_pictures_has_no_word_measures(measure):
    found = measure("<img src=a>")
    assert (found["h_img"], found["c_word"], found["c_fk"]) == (1, 0, None)


def test_pages_are_measured_once_and_apart(tmp_path, monkeypatch):
    files = [tmp_path / f"{number}.html" for number in range(4)]
    for file, content in zip(files, [PAGE, GERMAN, PAGE, "the"], strict=True):
        file.write_text(content, "utf-8")
    alone = pl.concat(map(gain.page_features, files))
    parsed, parse = [], pages._parse
    monkeypatch.setattr(pages, "_parse", lambda content: parsed.append(1) or parse(content))
    assert gain.page_features(files).equals(alone)
    assert len(parsed) == 3
    monkeypatch.setattr(pages, "_BATCH", 1)
    assert gain.page_features(files).equals(alone)


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("Happy happiness happened", [1, 2, 1, 0]),  # the word, then the longest stem
        ("kind, kind of odd, kind of a cat", [0, 1, 1, 1]),
        ("<p>kind<p>of", [0, 1, 0, 0]),
        ("I liked it like that :)", [1, 2, 0, 1]),
        ("I love love", [1, 0, 0, 1]),
    ],
)
def test_dictionary(measure, dic, text, counts):
    found = measure(text, dictionary=dic)
    names = ["l_pronoun", "l_posemo", "l_hedge", "l_compare"]
    assert [found[name] * found["c_word"] for name in names] == pytest.approx(counts)
    assert not any(name.startswith("w_") for name in found)


def test_dictionaries_as_they_are_published(measure, dic):
    """Tabs and spaces mixed, zeros in front, an entry twice, and stems that end in a hyphen."""
    entries = "fair-*\t\t01\nabuse* \t01\nabuse*  2\nharm 01\t02\ncatch 22\t2\n(1) \xad\t2\n"
    dic.write_text(f"%\t\n01   a\n02\tb\n%\n \t\n{entries}kind\t<of>1/2\n", "utf-8", newline="\r")
    found = measure("fair fair-minded abused harm catch 22 kind", dictionary=dic)
    assert (found["l_a"] * 7, found["l_b"] * 7) == pytest.approx((3, 4))


@settings(max_examples=25)
@given(
    st.dictionaries(st.from_regex(r"[ab]{1,3}\*?", fullmatch=True), st.integers(1, 3), min_size=1),
    st.lists(st.text("abB", min_size=1, max_size=4), max_size=12),
)
def test_dictionary_against_a_naive_matcher(tmp_path, entries, text):
    lines = "".join(f"{entry} {code}\n" for entry, code in entries.items())
    (tmp_path / "a.dic").write_text(f"%\n1 x\n2 y\n3 z\n%\n{lines}")
    expected = [0] * 4
    for word in map(str.lower, text):
        fitting = [entry for entry in entries if re.fullmatch(entry.replace("*", ".*"), word)]
        if fitting:
            expected[entries[word if word in entries else max(fitting, key=len)] - 1] += 1
            expected[3] += 1
    found = gain.read_dictionary(tmp_path / "a.dic").count(words.Tokens.of([" ".join(text)]))
    assert found[0].tolist() == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("word,category\n", "not a .dic file"),
        ("%\n1 a\n1 b\n%\nx 1\n", "line 3: '1 b' is not a new number"),
        ("%\n1 a\n%\nx 1\ny 7\n", "line 5: no category has the number 7"),
        ("%\n1 a\n%\nx\n", "line 4: 'x' has no category numbers"),
    ],
)
def test_bad_dictionaries(tmp_path, text, cause):
    (tmp_path / "a.dic").write_text(text)
    with pytest.raises(InputError, match=cause):
        gain.read_dictionary(tmp_path / "a.dic")


@pytest.mark.parametrize(
    "address",
    [
        "<!-- saved from url=(0021)https://a.org/x?y=1&amp;z -->",
        '<link href="http://www.a.org/x?y=1&z" rel="canonical">',
        "<!--\n Page saved with SingleFile \n url: https://a.org/x?y=1&z \n-->",
    ],
)
def test_the_mean_over_pages_or_over_time(tmp_path, address):
    files = {
        "ann/a.html": address + "one two",
        "ann/a_files/advert.html": "buy " * 99,
        "ann/results.html": "<link rel=canonical href=https://google.com/search?q=a>" + "a " * 99,
        "ann/2019/index.html": "one two three four five six",
        "ann/2019/index.dat": "id\t2019\nsource\thttps://b.org/\n",
        "shared.htm": "word " * 10,
        "index.csv": "url,file\nhttps://c.org,shared.htm\n",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    a, b, c = "https://a.org/x?y=1&z#top", "https://b.org", "https://c.org"
    spans = [("ann", 0, 20, a), ("ann", 20, 30, b), ("ann", 30, 40, a), ("bob", 0, 5, c)]
    log = pl.DataFrame(spans, ["participant", "start", "end", "url"], orient="row")
    assert gain.text_features(tmp_path, log)["c_word"].to_list() == [4, 10]
    assert gain.text_features(tmp_path, log, weighting="time")["c_word"].to_list() == [3, 10]
    assert gain.text_features(tmp_path, log, blacklist="b.org")["c_word"].to_list() == [2, 10]
