"""Knowledge gain from what learners saw, read and did, after Otto and others."""

from typing import TYPE_CHECKING

from salfast._lazy import on_first_use

__all__ = [
    "Evaluation",
    "Findings",
    "GainModel",
    "Settings",
    "analyse",
    "behaviour_features",
    "compare",
    "evaluate",
    "load_study",
    "multimedia_features",
    "page_features",
    "predict",
    "read_dictionary",
    "text_features",
]

if TYPE_CHECKING:
    from salfast.gain.analysis import Findings, analyse, predict
    from salfast.gain.dictionary import read_dictionary
    from salfast.gain.evaluation import Evaluation, compare, evaluate
    from salfast.gain.features import behaviour_features, multimedia_features, text_features
    from salfast.gain.model import GainModel
    from salfast.gain.pages import page_features
    from salfast.gain.study import load_study
    from salfast.gain.validation import Settings
else:
    __getattr__ = on_first_use(
        __name__,
        {
            "analysis": ["Findings", "analyse", "predict"],
            "dictionary": ["read_dictionary"],
            "evaluation": ["Evaluation", "compare", "evaluate"],
            "features": ["behaviour_features", "multimedia_features", "text_features"],
            "model": ["GainModel"],
            "pages": ["page_features"],
            "study": ["load_study"],
            "validation": ["Settings"],
        },
    )
