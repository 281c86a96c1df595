"""The kinds of model that a search can try. docs/architecture.md says how to add one."""

from __future__ import annotations

from .additive import Additive
from .base import Family, PredictByFold
from .boosting import Boosting
from .by_fold import FoldByFoldFamily
from .cox import Cox
from .extra_trees import ExtraTrees
from .hyperparameters import Hyperparameter
from .linear import Linear
from .logistic import Logistic
from .networks import ANN, CNN, RNN
from .own import OwnFamily
from .own_estimator import OwnEstimator
from .own_module import OwnModule

__all__ = [
    "FAMILIES",
    "OWN_FAMILIES",
    "Family",
    "FoldByFoldFamily",
    "Hyperparameter",
    "PredictByFold",
    "register_family",
]

FAMILIES: dict[str, Family] = {}
OWN_FAMILIES: dict[str, type[OwnFamily]] = {kind.key: kind for kind in (OwnModule, OwnEstimator)}
"""The kinds of family that a study makes from a user's own code, by the key that names that code."""


def register_family(family: Family) -> None:
    """Let studies and saved models name this family. A process must do so before it tunes or loads with it."""
    if not family.name.isidentifier():
        raise ValueError(f"A family's name must be one word, such as `my_model`, not {family.name!r}.")
    if family.name in FAMILIES:
        raise ValueError(f"There is already a family called {family.name!r}.")
    FAMILIES[family.name] = family


register_family(ANN())
register_family(CNN())
register_family(RNN())
register_family(ExtraTrees())
register_family(Logistic())
register_family(Linear())
register_family(Cox())
register_family(Boosting())
register_family(Additive())
