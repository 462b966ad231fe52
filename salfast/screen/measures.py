"""The measures, and how those of frames add up to visits, recordings and participants."""

import polars as pl
import polars.selectors as cs

_REGIONS = "background heading menu list text image".split()
_TYPES = "infographic indoor_photo map outdoor_photo technical_drawing information_visualisation"

#: The 13 of Otto et al., as the shipped nets name them.
PAPER_MEASURES = (
    *(f"share_{name}" for name in _REGIONS),
    "image_size",
    *(f"type_{name}" for name in _TYPES.split()),
)
MOTION_MEASURES = (
    "video_seconds",
    "scrolling_seconds",
    "reading_seconds",
    "scroll_distance",
    "page_changes",
)


def as_spans(frames: pl.DataFrame) -> pl.DataFrame:
    """Frames as spans of one second, with the columns that `combined` adds up."""
    doing = {f"{a}_seconds": pl.col("activity") == a for a in ("video", "scrolling", "reading")}
    return frames.with_columns(
        seconds=pl.lit(1, pl.Int64),
        image_seconds="images",
        **{name: happens.cast(pl.Int64) for name, happens in doing.items()},
        scroll_distance=pl.col("scroll").abs(),
        page_changes=pl.col("page_change").cast(pl.Int64),
    )


def combined(spans: pl.DataFrame) -> list[pl.Expr]:
    """The measures of a group of spans. With nothing to average, a mean is null."""

    def means(columns: cs.Selector, weight: str) -> list[pl.Expr]:
        return [
            ((pl.nth(i) * pl.col(weight)).sum() / pl.col(weight).filter(pl.nth(i) >= 0).sum())
            .fill_nan(None)
            .alias(name)
            for name in cs.expand_selector(spans, columns)
            for i in [spans.get_column_index(name)]
        ]

    return [
        pl.col("seconds").sum(),
        *means(cs.starts_with("share_") | cs.by_name("image_size"), "seconds"),
        *means(cs.starts_with("type_"), "image_seconds"),
        pl.col("image_seconds", *MOTION_MEASURES).sum(),
    ]
