"""Classroom video retrieval: the clips of lessons that are worth a coder's time come first."""

from typing import TYPE_CHECKING

from salfast._lazy import on_first_use

__all__ = ["Coding", "classroom", "create_app", "evaluate", "export_labels", "import_labels"]

if TYPE_CHECKING:
    from salfast.classroom.analysis import classroom
    from salfast.classroom.coding import Coding
    from salfast.classroom.evaluation import evaluate
    from salfast.classroom.exchange import export_labels, import_labels
    from salfast.classroom.service import create_app
else:
    __getattr__ = on_first_use(
        __name__,
        {
            "analysis": ["classroom"],
            "coding": ["Coding"],
            "evaluation": ["evaluate"],
            "exchange": ["export_labels", "import_labels"],
            "service": ["create_app"],
        },
    )
