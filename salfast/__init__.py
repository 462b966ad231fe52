"""Fast analyses of screen recordings, classroom video and click logs."""

from typing import TYPE_CHECKING

from salfast._lazy import on_first_use

__version__ = "0.1.0"
__all__ = [
    "batch",
    "classroom",
    "errors",
    "gain",
    "imagesearch",
    "io",
    "jumps",
    "kernels",
    "learn",
    "matrices",
    "nets",
    "scan",
    "screen",
    "state",
    "trajectories",
]

if TYPE_CHECKING:
    from salfast import (
        batch,
        classroom,
        errors,
        gain,
        imagesearch,
        io,
        jumps,
        kernels,
        learn,
        matrices,
        nets,
        scan,
        screen,
        state,
        trajectories,
    )
else:
    __getattr__ = on_first_use(__name__, {name: [] for name in __all__})
