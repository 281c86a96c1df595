"""What the search loop asks of a searcher."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

from ....models.packs import Pack, make_packs
from ....models.problem import Shape
from ....models.trials import Config, Training
from ...study.plan import SearchPlan
from ..history import History, Stage


@dataclass(frozen=True)
class Round:
    """Trainings that can all run at once."""

    stage: Stage
    """Their results are kept under this. Each round has a later stage than the one before."""
    trainings: list[Training]
    keeps_states: bool = False
    """Whether the next rung goes on from where these trainings stop."""

    @property
    def configs(self) -> list[Config]:
        return [config for training in self.trainings for config in training.configs]

    def is_done(self, history: History) -> bool:
        return history.has_results(self.stage, self.configs)

    def packs(self, shape: Shape, *, watched: bool) -> list[Pack]:
        return make_packs(self.trainings, shape, size=1 if watched else None)


class Searcher(ABC):
    def __init__(self, plan: SearchPlan) -> None:
        """A searcher raises `InputError` here if it cannot serve the study."""
        self.plan = plan

    @abstractmethod
    def ask(self, history: History) -> Round | None:
        """The first round that is not done, or None once the search is complete.

        It is asked for each split apart, and must depend on nothing but the plan and that split's history. Then
        a resumed run goes on exactly, and no split's held-out rows reach it through another split's results.
        A round that is partly done is given whole, so that its packs are the same as before.
        """

    @abstractmethod
    def forecast(self) -> list[Round]:
        """One split's rounds, as far as they can be foreseen with no result. It serves only to estimate time."""
