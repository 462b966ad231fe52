import polars as pl
import pytest

from salfast import gain
from salfast.gain.urls import Urls

LOG = """time,event,tab,url,x,y,scroll
0,load,1,https://www.google.de/,,,
5,load,1,https://www.google.de/search?q=Blitz+und+Donner,,,
7,load,2,https://a.org/1,,,
8,mousemove,1,,0,0,
9,mousemove,1,,30,40,
10,focus,2,,,,
11,mousemove,2,,500,500,
12,scroll,2,,,,300
14,scroll,2,,,,100
20,load,2,https://a.org/1#more,,,
30,focus,1,,,,
35,load,1,https://www.google.de/search?q=blitz%20ladung&start=0,,,
40,load,1,https://b.org/,,,
41,scroll,1,,,,100
50,blur,,,,,
90,focus,2,,,,
91,scroll,2,,,,200
150,end,,,,,
"""


def test_a_session_worked_by_hand(tmp_path):
    (tmp_path / "ann.csv").write_text(LOG)
    expected = {
        "queries": 2,
        "query_terms": 2.5,
        "query_terms_max": 3,
        "query_chars": 14,
        "terms": 4,
        "new_terms": 1,
        "query_gap": 30,
        "result_pages": 3,
        "result_seconds": 15,
        "clicks": 2,
        "clicks_per_query": 1,
        "click_rank": None,
        "click_rank_max": None,
        "pages": 2,
        "visits": 3,
        "sites": 2,
        "revisits": 1 / 3,
        "page_seconds": 90,
        "dwell": 30,
        "dwell_median": 20,
        "dwell_max": 60,
        "session": 150,
        "mouse_moves": 3,
        "mouse_distance": 50,
        "scrolls": 4,
        "scroll_distance": 700,
        "scroll_depth": 200,
    }
    found = gain.behaviour_features(tmp_path / "ann.csv").row(0, named=True)
    assert found.pop("participant") == "ann"
    assert found == pytest.approx({f"b_{name}": value for name, value in expected.items()})


def test_what_is_not_logged_is_null_and_what_did_not_happen_is_zero():
    rows = [("a", 0, "focus", "x"), ("a", 1, "scroll", None), ("b", 0, "focus", "x")]
    found = gain.behaviour_features(
        pl.DataFrame(rows, ["user", "time", "event", "url"], orient="row")
    )
    assert found.select("b_scrolls", "b_mouse_moves", "b_queries", "b_dwell").rows() == [
        (1, None, None, 1),
        (0, None, None, None),
    ]


@pytest.mark.parametrize(
    ("url", "kind", "query"),
    [
        ("https://duckduckgo.com/?q=a+b&t=h", "results", "a b"),
        ("https://de.search.yahoo.com/search?p=a", "results", "a"),
        ("https://www.youtube.com/results?search_query=%C3%A4", "results", "ä"),
        ("https://lab.example/find?q=a", "results", "a"),
        ("https://www.google.co.uk/url?q=https://a.org", "navigation", None),
        ("about:newtab", "navigation", None),
        ("https://www.TripAdvisor.de/x", "navigation", None),
        ("https://a.org/M%C3%BCnchen", "navigation", None),
        ("https://a.org/" + "a" * 200, "content", None),
        ("https://books.google.com/books?id=1&q=a", "content", None),
        ("https://a.org/research?p=2", "content", None),
        ("https://a.org/research/index.php?q=node/7", "content", None),
    ],
)
def test_kinds_of_url(url, kind, query):
    urls = Urls(["tripadvisor", "mu\u0308nchen", "a*" * 30 + "b"], ["lab.example/find"])
    assert urls.describe(url)[1:] == (kind, query)


def test_the_real_logs_give_their_authors_counts(data):
    logs = [data / "gain" / f"camara2021_{name}" for name in ("queries.csv", "sessions.json")]
    theirs, ours = pl.read_csv(data / "gain/camara2021_users.csv"), gain.behaviour_features(logs)
    assert ours["participant"].equals(theirs["user"])
    assert ours["b_queries"].to_list() == theirs["number_of_queries"].to_list()
    assert ours["b_clicks"].to_list() == theirs["number_of_clicks"].to_list()
    assert ours["b_query_terms"].to_list() == pytest.approx(theirs["average_query_len"].to_list())
