"""scikit-learn estimators, and honest evaluation."""

from typing import TYPE_CHECKING

from salfast._lazy import on_first_use

__all__ = [
    "FMClassifier",
    "FMRanker",
    "FMRegressor",
    "KMedoids",
    "MILClassifier",
    "MarkovMixture",
    "cluster_quality",
]

if TYPE_CHECKING:
    from salfast.learn.fm import FMClassifier, FMRanker, FMRegressor
    from salfast.learn.markov import MarkovMixture
    from salfast.learn.medoids import KMedoids
    from salfast.learn.mil import MILClassifier
    from salfast.learn.quality import cluster_quality
else:
    __getattr__ = on_first_use(
        __name__,
        {
            "fm": ["FMClassifier", "FMRanker", "FMRegressor"],
            "markov": ["MarkovMixture"],
            "medoids": ["KMedoids"],
            "mil": ["MILClassifier"],
            "quality": ["cluster_quality"],
        },
    )
