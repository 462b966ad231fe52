"""Searching a collection of images by teaching it what you mean."""

from typing import TYPE_CHECKING

from salfast._lazy import on_first_use

__all__ = [
    "Collection",
    "Index",
    "Search",
    "Study",
    "analyse_study",
    "compare_systems",
    "create_app",
    "index",
]

if TYPE_CHECKING:
    from salfast.imagesearch.collection import Collection
    from salfast.imagesearch.engine import Index
    from salfast.imagesearch.indexing import index
    from salfast.imagesearch.search import Search
    from salfast.imagesearch.searcher import compare_systems
    from salfast.imagesearch.service import create_app
    from salfast.imagesearch.study import Study
    from salfast.imagesearch.study_report import analyse_study
else:
    __getattr__ = on_first_use(
        __name__,
        {
            "collection": ["Collection"],
            "engine": ["Index"],
            "indexing": ["index"],
            "search": ["Search"],
            "searcher": ["compare_systems"],
            "service": ["create_app"],
            "study": ["Study"],
            "study_report": ["analyse_study"],
        },
    )
