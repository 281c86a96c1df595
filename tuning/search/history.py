"""The results of one split's search so far, which are all that a searcher may see."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ...models.tasks.base import Ranking
from ...models.trials import Config, TrialResult


class Stage(NamedTuple):
    """A round's place in the search. A phase tries new configurations, and its rungs train them longer and longer."""

    phase: int
    rung: int


CUT_SHORT = Stage(-1, 0)
"""The stage of results that a time limit ended. They can make a model, but they count as not done."""
REUSED = Stage(-2, 0)
"""The stage of results that were taken from another run. Their configurations are not trained again."""


@dataclass(frozen=True)
class History:
    stages: Mapping[Stage, Mapping[str, TrialResult]]
    """For each stage, the results by configuration id. They have scores, but no arrays."""
    ranking: Ranking

    def at(self, stage: Stage) -> Mapping[str, TrialResult]:
        return self.stages.get(stage, {})

    def has_results(self, stage: Stage, configs: Iterable[Config]) -> bool:
        results = self.at(stage)
        return all(config.id in results for config in configs)

    def before(self, phase: int) -> History:
        """Only the finished rounds of earlier phases. A resumed run may hold results from later ones."""
        return History(
            {stage: each for stage, each in self.stages.items() if stage.phase < phase and stage != CUT_SHORT},
            self.ranking,
        )

    def latest(self) -> list[TrialResult]:
        """Each configuration's last result, the best first. Being pruned later does not undo having completed."""
        last: dict[str, TrialResult] = {}
        for stage in sorted(self.stages):
            for config_id, result in self.stages[stage].items():
                if config_id not in last or result.status != "pruned" or last[config_id].status == "pruned":
                    last[config_id] = result
        return sorted(last.values(), key=self.ranking)
