"""What all reports share: the HTML shell and its style."""

from salfast.report.page import clock, data_url, render

__all__ = ["clock", "data_url", "render"]
