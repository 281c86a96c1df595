"""The ways of choosing what to train next. docs/architecture.md says how to add one."""

from __future__ import annotations

from ....datasets.errors import InputError
from ....datasets.wording import suggestion
from ...study.plan import SearchPlan
from .base import Searcher
from .bayes import BayesSearcher
from .grid import GridSearcher

SEARCHERS: dict[str, type[Searcher]] = {
    "grid": GridSearcher,
    "random": GridSearcher,
    "bayes": BayesSearcher,
}


def searcher_for(plan: SearchPlan) -> Searcher:
    name = plan.study.search
    if name not in SEARCHERS:
        raise InputError(f"search: there is no {name!r}. {suggestion(name, SEARCHERS)}")
    return SEARCHERS[name](plan)
