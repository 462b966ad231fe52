"""One pass over each recording: per-frame features, segments and key frames."""

from salfast.scan.analysis import scan
from salfast.scan.features import FEATURES, Feature

__all__ = ["FEATURES", "Feature", "scan"]
