"""Any scikit-learn estimator as one more family. Its fitted models are saved by skops, which writes no pickle."""

from __future__ import annotations

import inspect
import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...datasets.arrays import Array
from ...datasets.errors import InputError
from ...datasets.wording import suggestion
from ..own_code import Code
from ..problem import Shape
from ..tasks import TASKS
from ..tasks.base import Task
from ..trials import Config, Params, Training, Weights
from .base import PredictByFold
from .by_fold import FoldByFoldFamily
from .own import OwnFamily

FITTED = "skops"  # The one array of its weights, which holds the bytes of a file.
ROWS_TO_TRY = 120
CALIBRATION_FOLDS = 3
# Where scikit-learn keeps rows. In a pipeline they have been transformed, so only these names give them away.
ATTRIBUTES_WITH_ROWS = (b'"support_vectors_"', b'"_fit_X"', b'"X_fit_"', b'"X_train_"', b'"X_"')
# Nothing is known of its cost, so it is taken to be like a small forest's.
FOLD_SECONDS = 0.05
CELL_SECONDS = 2e-6


def _needing_trust(weights: Weights) -> list[str]:
    """The types in the file that are not known to be harmless."""
    import skops.io

    types: list[str] = skops.io.get_untrusted_types(data=weights[FITTED].tobytes())
    return types


class OwnEstimator(OwnFamily, FoldByFoldFamily):
    key = "estimator"
    hyperparameters = {}
    outcomes = tuple(TASKS)
    library = "skops.io"

    def _own_params(self, config: Config) -> Params:
        return {key: value for key, value in config.params.items() if key != self.key}

    def build(self, config: Config, shape: Shape | None = None) -> Any:
        """Its code is a class, or a function that makes the estimator."""
        make = self.code_of(config).load()
        params = self._own_params(config)
        at_once = {key: params.pop(key) for key in list(params) if isinstance(make, type) and "__" not in key}
        return make(**at_once).set_params(**params)

    def estimator(self, training: Training, task: Task, rows: int, seed: int) -> Any:
        """It is seeded and held to one core, unless its user has said otherwise."""
        from sklearn.calibration import CalibratedClassifierCV

        estimator = self.build(training.config)
        ours = {"random_state": seed, "n_jobs": 1}
        left_open = {key: key.rpartition("__")[2] for key, value in estimator.get_params().items() if value is None}
        estimator.set_params(**{key: ours[last] for key, last in left_open.items() if last in ours})
        if task.estimator_kind == "classifier" and not hasattr(estimator, "predict_proba"):
            return CalibratedClassifierCV(estimator, cv=CALIBRATION_FOLDS, ensemble=False)
        return estimator

    def _checked_build(self, config: Config) -> Any:
        reference = config.params[self.key]
        make = self.code_of(config).load_or_refuse()
        if "epochs" in config.params:
            raise InputError(f"{self.name}.epochs: that key is kept for networks. Set it in the estimator itself.")
        try:
            return self.build(config)
        except Exception as error:
            known = inspect.signature(make).parameters if inspect.isclass(make) else {}
            unknown = [key for key in self._own_params(config) if known and key not in known]
            hint = f"\n{suggestion(unknown[0], known)}" if unknown else ""
            raise InputError(f"Cannot build {reference}:\n{self.describe_failure(error)}{hint}") from None

    def _check_kind(self, estimator: Any, reference: str, task: Task) -> None:
        from sklearn.base import is_classifier, is_regressor
        from sklearn.utils.validation import has_fit_parameter

        wants_classes = task.estimator_kind == "classifier"
        if not (is_classifier if wants_classes else is_regressor)(estimator):
            kind = "classifier" if wants_classes else "regressor"
            raise InputError(f"An outcome of the kind {task.name!r} needs a {kind}, and {reference} is not one.")
        if task.estimator_kind == "rate" and not has_fit_parameter(estimator, "sample_weight"):
            raise InputError(f"The time to an event needs a regressor that takes `sample_weight`, unlike {reference}.")

    def remarks_on(self, config: Config, shape: Shape, task: Task) -> list[str]:
        reference = config.params[self.key]
        self._check_kind(self._checked_build(config), reference, task)
        return []

    def try_out(self, configs: Sequence[Config], shape: Shape, task: Task) -> list[str]:
        remarks = super().try_out(configs, shape, task)
        for config in {config.params[self.key]: config for config in configs}.values():
            remarks += self._try_saving(config, shape, task)
        return remarks

    def _try_saving(self, config: Config, shape: Shape, task: Task) -> list[str]:
        reference = config.params[self.key]
        x = np.random.default_rng(0).random((ROWS_TO_TRY, shape.width), dtype=np.float32)
        y = np.arange(ROWS_TO_TRY) % 2 if task.estimator_kind == "classifier" else 1 + x[:, 0]
        try:
            with warnings.catch_warnings(action="ignore"):
                fitted = self.estimator(Training(self, (config,), 0), task, ROWS_TO_TRY, 0).fit(x, y)
        except Exception:  # These rows may be too few for it. If the fault is another, its training will say so.
            return []
        try:
            weights = self.weights_of([fitted])
            self._estimators_in(weights)[0].predict(x)
        except Exception as error:
            raise InputError(f"{reference} cannot be saved and loaded again:\n{self.describe_failure(error)}") from None
        saved = weights[FITTED].tobytes()
        traces = [row.astype(kind).tobytes() for row in x for kind in (np.float32, np.float64) if shape.width > 1]
        if any(trace in saved for trace in (*traces, *ATTRIBUTES_WITH_ROWS)):
            return [
                f"{reference} keeps the rows that it learns from. Treat this run's folder and model as patient data."
            ]
        return []

    def fold_seconds(self, config: Config, shape: Shape) -> float:
        return shape.estimators * (FOLD_SECONDS + CELL_SECONDS * shape.estimator_rows * math.sqrt(shape.width))

    def pack_size(self, config: Config, shape: Shape, *, on_gpu: bool = False) -> int:
        return 1  # A pack fails as a whole, and an estimator may refuse some of its grid.

    def weights_of(self, estimators: Sequence[Any]) -> Weights:
        import skops.io

        return {FITTED: np.frombuffer(skops.io.dumps(list(estimators)), np.uint8)}

    def code_to_save(self, config: Config, weights: Weights) -> Code | None:
        return self.code_of(config) if _needing_trust(weights) else None

    def _estimators_in(self, weights: Weights) -> list[Any]:
        """Only a family that was given its code is trusted."""
        import skops.io

        for code in self.codes.values():
            code.load()
        trusted = _needing_trust(weights) if self.codes else []
        estimators: list[Any] = skops.io.loads(weights[FITTED].tobytes(), trusted=trusted)
        return estimators

    def predictor(self, config: Config, weights: Weights, shape: Shape, task: Task) -> PredictByFold:
        estimators = self._estimators_in(weights)
        size = len(estimators) // shape.folds
        folds = [estimators[start : start + size] for start in range(0, len(estimators), size)]

        def predict(x: Array) -> Array:
            return np.stack([self.predict_fold(fold, task, x) for fold in folds])

        return predict
