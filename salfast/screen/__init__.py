"""What a learner saw: the layout of each second of a screen recording, its images and motion."""

from typing import TYPE_CHECKING

from salfast._lazy import on_first_use

__all__ = ["MOTION_MEASURES", "PAPER_MEASURES", "check_layout", "sample_frames", "screen"]

if TYPE_CHECKING:
    from salfast.screen.analysis import screen
    from salfast.screen.checking import check_layout, sample_frames
    from salfast.screen.measures import MOTION_MEASURES, PAPER_MEASURES
else:
    __getattr__ = on_first_use(
        __name__,
        {
            "analysis": ["screen"],
            "checking": ["check_layout", "sample_frames"],
            "measures": ["MOTION_MEASURES", "PAPER_MEASURES"],
        },
    )
