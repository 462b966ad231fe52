"""Paths through a textbook or course, after Boubekki, Jain and Brefeld."""

from salfast.trajectories.analysis import analyse
from salfast.trajectories.findings import Findings
from salfast.trajectories.settings import Settings

__all__ = ["Findings", "Settings", "analyse"]
