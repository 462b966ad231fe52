"""scikit-learn estimators, and honest evaluation."""

from salfast.learn.markov import MarkovMixture
from salfast.learn.medoids import KMedoids
from salfast.learn.quality import cluster_quality

__all__ = ["KMedoids", "MarkovMixture", "cluster_quality"]
