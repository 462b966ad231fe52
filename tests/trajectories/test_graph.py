import numpy as np
import polars as pl
import pytest

from salfast.errors import InputError
from salfast.trajectories import graph


def distances(pages, **columns):
    return graph.from_file(pl.DataFrame(columns), list(pages), None).distances.tolist()


def test_an_edge_list_with_pages_that_nobody_visited_or_nothing_reaches():
    found = graph.from_file(
        pl.DataFrame({"From": list("axb"), "To": list("xbc")}), list("abcz"), None
    )
    assert found.distances.tolist() == [[0, 2, 3, 4], [2, 0, 1, 4], [3, 1, 0, 4], [4, 4, 4, 0]]
    assert (found.apart, found.unreachable) == (["z"], 0.5)


def test_lengths_and_repeated_links():
    assert distances("ac", source=list("aaba"), target=list("bbcc"), length=[1.0, 5, 0.5, 9]) == [
        [0, 1.5],
        [1.5, 0],
    ]
    with pytest.raises(InputError, match="strength or a length"):
        distances("ab", source=["a"], target=["b"], weight=[3])
    with pytest.raises(InputError, match="lacks 2 of the log's 2 pages"):
        distances("yz", source=["a"], target=["b"])


def test_tables_of_contents():
    pages = list("abcdefghij")
    assert distances("aej", page=pages)[0] == [0, 4, 9]
    assert distances("aej", page=pages, parent=["1"] * 5 + ["2"] * 5)[0] == [0, 2, 5]
    chapters = ["1", None, None, None, None, "2", None, None, None, None]
    assert distances("aej", page=pages, chapter=chapters)[0] == [0, 2, 4]


def test_neither_a_hub_nor_a_stray_click_collapses_an_observed_graph():
    # Page 0 is the course page, through which learners go from each page to the next.
    paths = [np.array([0, page, 0, page + 1]) for page in range(1, 20)] * 200 + [np.array([1, 20])]
    found = graph.observed(paths, [f"p{i}" for i in range(21)], None)
    assert found.hubs == ["p0"]
    assert found.distances[5, 6:11] == pytest.approx([1, 2, 3, 4, 5])
    assert found.distances[1, 20] > 10
    assert len(set(found.distances[0, 1:])) == 1
    assert np.array_equal(found.distances, found.distances.T)
    assert graph.observed(paths, [f"p{i}" for i in range(21)], []).hubs == []
