"""Factorization machines as scikit-learn estimators."""

from salfast.learn.fm.estimators import FMClassifier, FMRanker, FMRegressor

__all__ = ["FMClassifier", "FMRanker", "FMRegressor"]
