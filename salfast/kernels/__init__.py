"""Arrays in, arrays out. Importing this needs NumPy alone."""

from salfast.kernels.device import gpu_status
from salfast.kernels.distances import (
    Neighbours,
    delta_matrix,
    dtw_matrix,
    dtw_path,
    edit_matrix,
    hausdorff_matrix,
    nearest_neighbours,
)
from salfast.kernels.fm import FMCandidates, Ranking, fm_rank, fm_score
from salfast.kernels.pixels import (
    ChangedPixels,
    Texture,
    changed_pixels,
    compare_frames,
    cooccurrence,
    frame_difference,
    hsv_histogram,
    texture_statistics,
)
from salfast.kernels.runtime import available_isas, default_threads, isa

__all__ = [
    "ChangedPixels",
    "FMCandidates",
    "Neighbours",
    "Ranking",
    "Texture",
    "available_isas",
    "changed_pixels",
    "compare_frames",
    "cooccurrence",
    "default_threads",
    "delta_matrix",
    "dtw_matrix",
    "dtw_path",
    "edit_matrix",
    "fm_rank",
    "fm_score",
    "frame_difference",
    "gpu_status",
    "hausdorff_matrix",
    "hsv_histogram",
    "isa",
    "nearest_neighbours",
    "texture_statistics",
]
