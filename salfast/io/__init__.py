"""Readers for recordings, logs and result folders. Tables are polars DataFrames."""

from typing import TYPE_CHECKING

from salfast._lazy import on_first_use

__all__ = [
    "Frame",
    "Recording",
    "focus_timeline",
    "load_browsing",
    "load_clickstream",
    "load_navigation",
    "read_browsing",
    "read_clickstream",
    "read_frames",
    "read_navigation",
    "read_results",
    "scan_results",
]

if TYPE_CHECKING:
    from salfast.io.browsing import focus_timeline, load_browsing, read_browsing
    from salfast.io.clickstream import load_clickstream, read_clickstream
    from salfast.io.navigation import load_navigation, read_navigation
    from salfast.io.results import read_results, scan_results
    from salfast.io.video import Frame, Recording, read_frames
else:
    __getattr__ = on_first_use(
        __name__,
        {
            "browsing": ["focus_timeline", "load_browsing", "read_browsing"],
            "clickstream": ["load_clickstream", "read_clickstream"],
            "navigation": ["load_navigation", "read_navigation"],
            "results": ["read_results", "scan_results"],
            "video": ["Frame", "Recording", "read_frames"],
        },
    )
