"""The choices that decide an analysis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from salfast.errors import OptionError
from salfast.learn.quality import INDICES

DISTANCES = {"delta": "Δ", "dtw": "DTW", "hausdorff": "Hausdorff", "edit": "Optimal matching"}
MOST_CLUSTERS = 20


@dataclass(frozen=True)
class Settings:
    """Each is a keyword of `analyse` and an option of the command. Durations are in seconds."""

    user: str | None = None
    session: str | None = None
    page: str | None = None
    time: str | None = None
    date_order: str | None = None
    year: int | None = None
    timezone: str | None = None
    encoding: str | None = None
    session_gap: float = 1800
    dwell_cap: float = 600
    last_dwell: float | None = None
    """By default, the median of the other dwells."""
    min_pages: int = 2
    hubs: Sequence[str] | None = None
    """Pages to leave out of an observed graph; by default they are detected."""
    distances: str | Sequence[str] = ("delta", "dtw", "hausdorff")
    """The first is the one that the report draws."""
    method: str = "kmedoids"
    clusters: int | None = None
    max_clusters: int = MOST_CLUSTERS
    index: str = "silhouette"
    sample: int = 5000
    components: int | None = None
    max_components: int = 10
    criterion: str = "heldout"
    lesson_window: float | None = None
    clock: str = "wall"
    """Whether Δ within a lesson follows the "wall" clock or each pupil's own "start"."""
    seed: int = 0

    def __post_init__(self) -> None:
        names = self.distances.split(",") if isinstance(self.distances, str) else self.distances
        names = tuple(dict.fromkeys(name.strip().lower() for name in names)) or ("",)
        object.__setattr__(self, "distances", names)
        if self.hubs is not None:
            object.__setattr__(
                self, "hubs", (self.hubs,) if isinstance(self.hubs, str) else tuple(self.hubs)
            )
        choices = [("distances", name, tuple(DISTANCES)) for name in names]
        choices += [
            ("method", self.method, ("kmedoids", "kmeans")),
            ("index", self.index, INDICES),
            ("criterion", self.criterion, ("heldout", "bic")),
            ("clock", self.clock, ("wall", "start")),
        ]
        for option, choice, allowed in choices:
            if choice not in allowed:
                raise OptionError(f"{option}: expected one of {', '.join(allowed)}, got {choice!r}")
        ranges = dict.fromkeys(("dwell_cap", "last_dwell", "lesson_window"), (0.001, 1e9))
        ranges |= dict.fromkeys(("clusters", "max_clusters"), (2, MOST_CLUSTERS))
        ranges |= dict.fromkeys(("components", "max_components"), (1, MOST_CLUSTERS))
        ranges |= {"min_pages": (1, math.inf), "sample": (50, 50_000), "seed": (0, 2**32 - 1)}
        for option, (low, high) in ranges.items():
            if (value := getattr(self, option)) is not None and not low <= value <= high:
                raise OptionError(
                    f"{option}: expected a number from {low:g} to {high:g}, got {value}"
                )
