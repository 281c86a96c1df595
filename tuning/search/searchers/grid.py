"""Tries every point of a grid, or points that are drawn from it at random."""

from __future__ import annotations

from ....models.trials import Config
from ...study.axes import Grid
from ...study.grid import configurations
from ...study.plan import SearchPlan
from ..history import History
from .phased import PhasedSearcher


class GridSearcher(PhasedSearcher):
    """With the study's `sample`, which `search: random` always has, it draws so many points from each family."""

    def __init__(self, plan: SearchPlan) -> None:
        super().__init__(plan)
        self.first_phase = self._points_of(plan.study.models)

    def _points_of(self, grid: Grid) -> list[Config]:
        return configurations(grid, self.plan.families, self.plan.study.sample, self.plan.study.seed)

    def propose(self, grid: Grid, number: int, history: History) -> list[Config]:
        return self.first_phase if grid is self.plan.study.models else self._points_of(grid)
