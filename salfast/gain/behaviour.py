"""What a participant did: queries, result pages and clicks, dwell, the mouse and scrolling."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from salfast.gain.urls import Urls, host_of
from salfast.io.browsing import focus_timeline

NAMES = [
    f"b_{name}"
    for name in """
    queries query_terms query_terms_max query_chars terms new_terms query_gap
    result_pages result_seconds clicks clicks_per_query click_rank click_rank_max
    pages visits sites revisits page_seconds dwell dwell_median dwell_max session
    mouse_moves mouse_distance scrolls scroll_distance scroll_depth
    """.split()
]
Values = dict[str, object]


def measure_logs(events: pl.DataFrame, urls: Urls) -> pl.DataFrame:
    """A row for each participant. What the logs do not record for anyone is null."""
    events = with_kinds(events, urls)
    logged = set(events["event"].unique())
    logged |= {"query"} if events["asked"].count() or events["query"].count() else set()
    logged |= {"results"} if (events["kind"] == "results").any() else set()
    logged |= {"result click"} if len(_result_clicks(events)) else set()
    rows = [
        {"participant": participant, **_measure(own, urls, logged)}
        for (participant,), own in events.group_by("participant", maintain_order=True)
    ]
    return pl.DataFrame(rows, {"participant": pl.String} | dict.fromkeys(NAMES, pl.Float64))


def with_kinds(table: pl.DataFrame, urls: Urls) -> pl.DataFrame:
    """Adds each URL's page, its kind, and what was asked if it is a page of results."""
    rows = [(url, *urls.describe(url)) for url in table["url"].drop_nulls().unique()]
    schema = dict.fromkeys(("url", "page", "kind", "asked"), pl.String)
    return table.join(
        pl.DataFrame(rows, schema, orient="row"), "url", "left", maintain_order="left"
    )


def spans_of(own: pl.DataFrame, urls: Urls) -> pl.DataFrame:
    """One participant's visits, with `seconds` in focus. The last lasts until their last event."""
    spans = with_kinds(focus_timeline(own), urls)
    seconds = pl.col("end").fill_null(pl.lit(own["time"].max(), pl.Float64)) - pl.col("start")
    spans = spans.with_columns(seconds=pl.when(seconds > 0).then(seconds))
    # Following a link within a page is no new visit.
    return (
        spans.group_by(pl.col("page").rle_id().alias("visit"), maintain_order=True)
        .agg(
            pl.col("start", "url", "page", "kind").first(), pl.col("seconds").sum().replace(0, None)
        )
        .drop_nulls("url")
    )


def _measure(own: pl.DataFrame, urls: Urls, logged: Collection[str]) -> Values:
    spans, found = spans_of(own, urls), Values()
    queries = _queries(own)
    if "query" in logged:
        found |= _of_queries(queries)
    clicks = _result_clicks(own)
    if "results" in logged:
        results = spans.filter(kind="results")
        found |= {"b_result_pages": len(results), "b_result_seconds": results["seconds"].sum()}
    if "result click" in logged or "results" in logged:
        count = len(clicks) if "result click" in logged else _opened_from_results(own, spans)
        found["b_clicks"] = count
        found["b_clicks_per_query"] = count / len(queries) if len(queries) else None
        found |= {"b_click_rank": clicks["rank"].mean(), "b_click_rank_max": clicks["rank"].max()}

    visits = (spans if len(spans) else clicks).filter(kind="content")
    if len(spans) or "result click" in logged:
        pages = visits["page"].n_unique()
        found |= {"b_pages": pages, "b_visits": len(visits)}
        found["b_sites"] = len({host_of(url) for url in visits["url"]})
        found["b_revisits"] = 1 - pages / len(visits) if len(visits) else None
    if len(spans):
        dwells = visits["seconds"].drop_nulls()
        found |= {"b_page_seconds": dwells.sum(), "b_dwell": dwells.mean()}
        found |= {"b_dwell_median": dwells.median(), "b_dwell_max": dwells.max()}
    length = pl.max_horizontal(pl.col("time").max(), pl.col("end").max()) - pl.col("time").min()
    found["b_session"] = own.select(length).item()
    return found | _activity(own, spans, logged)


def _queries(own: pl.DataFrame) -> pl.DataFrame:
    """time and query. Going back to a page of results, or on to the next, asks nothing new."""
    asked = own.filter(event="query").select("time", query=pl.coalesce("query", "asked"))
    if asked.is_empty():
        asked = own.select("time", query=pl.coalesce("asked", "query")).drop_nulls("query")
        asked = asked.unique("query", keep="first", maintain_order=True)
    return asked


def _of_queries(queries: pl.DataFrame) -> Values:
    texts = [" ".join(text.split()) for text in queries["query"].drop_nulls()]
    found: Values = {"b_queries": len(queries), "b_query_gap": queries["time"].diff().mean()}
    if not texts:
        return found
    seen, new = set[str](), []
    for text in texts:
        terms = set(re.findall(r"\w+", text.casefold()))
        new.append(len(terms - seen))
        seen |= terms
    lengths = [len(text.split()) for text in texts]
    return found | {
        "b_query_terms": np.mean(lengths),
        "b_query_terms_max": max(lengths),
        "b_query_chars": np.mean([len(text) for text in texts]),
        "b_terms": len(seen),
        "b_new_terms": np.mean(new[1:]) if new[1:] else 0,
    }


def _result_clicks(events: pl.DataFrame) -> pl.DataFrame:
    on_result = pl.col("rank").is_not_null() | pl.col("query").is_not_null()
    return events.filter(on_result, event="click")


def _opened_from_results(own: pl.DataFrame, spans: pl.DataFrame) -> int:
    """For logs without clicks: pages that first appear while results have the focus."""
    firsts = own.filter(kind="content").drop_nulls("time").unique("page", keep="first")
    before = np.searchsorted(spans["start"], firsts["time"]) - 1
    return int((spans["kind"] == "results").to_numpy()[before[before >= 0]].sum())


def _activity(own: pl.DataFrame, spans: pl.DataFrame, logged: Collection[str]) -> Values:
    visit = np.searchsorted(spans["start"], own["time"].fill_null(0), "right")
    own, found = own.with_columns(visit=visit), Values()
    if "mouse" in logged:
        moves = own.filter(event="mouse")
        found["b_mouse_moves"] = len(moves)
        if moves["x"].count() or moves.is_empty():
            step = (pl.col("x").diff() ** 2 + pl.col("y").diff() ** 2).sqrt()
            found["b_mouse_distance"] = moves.select(step.over("visit").sum()).item()
    if "scroll" in logged:
        scrolls = own.filter(event="scroll")
        found["b_scrolls"] = len(scrolls)
        placed = scrolls.with_columns(scroll=pl.coalesce("scroll", "y")).drop_nulls("scroll")
        if len(placed) or scrolls.is_empty():
            # A page is at its top the first time, and where it was left when it is seen again.
            pages = pl.concat([pl.Series("page", [None], pl.String), spans["page"]])
            placed = placed.with_columns(page=pages.gather(placed["visit"]))
            step = pl.col("scroll").diff().fill_null(pl.col("scroll")).abs()
            each = placed.group_by("page").agg(way=step.sum(), depth=pl.col("scroll").max())
            found |= {
                "b_scroll_distance": each["way"].sum(),
                "b_scroll_depth": each["depth"].mean(),
            }
    return found
