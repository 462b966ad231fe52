"""Jump-back suggestions for lecture video, after Zhang and others, "Smart Jump"."""

from typing import TYPE_CHECKING

from salfast._lazy import on_first_use

__all__ = ["Findings", "Suggester", "Suggestion", "analyse", "complete_jumps", "create_app"]

if TYPE_CHECKING:
    from salfast.jumps.analysis import Findings, analyse
    from salfast.jumps.automaton import complete_jumps
    from salfast.jumps.service import create_app
    from salfast.jumps.suggester import Suggester, Suggestion
else:
    __getattr__ = on_first_use(
        __name__,
        {
            "analysis": ["Findings", "analyse"],
            "automaton": ["complete_jumps"],
            "service": ["create_app"],
            "suggester": ["Suggester", "Suggestion"],
        },
    )
