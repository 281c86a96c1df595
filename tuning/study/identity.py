"""Describes a run in a way that does not depend on where its files are, so that its folder can be recognised."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...datasets.dataset import Dataset
from ...models.problem import Problem
from ...models.trials import digest
from ..storage.folder import RunRecord
from .own_code.references import METRIC
from .plan import SearchPlan
from .study import Study, with_code

# The keys that decide which configurations are trained, and which of their results are kept.
SEARCH_KEYS = (
    "search",
    "scheduler",
    "metric",
    "lower_is_better",
    "models",
    "phases",
    "always",
    "sample",
    "blend",
    "seed",
)


def _with_code_as_hashes(settings: Mapping[str, Any], plan: SearchPlan) -> dict[str, Any]:
    def name_and_contents(family: str, key: str, spelling: str) -> list[str]:
        if key == METRIC and plan.own_code.metric:
            return [f"{plan.own_code.metric.digest}/{plan.own_code.metric.reference}"]
        code = plan.own_code.named(family, key, spelling)
        return [code.reference, code.digest]

    return with_code({key: value for key, value in settings.items() if key != "code"}, name_and_contents)


def run_record(stated: Study, plan: SearchPlan, dataset: Dataset) -> RunRecord:
    """`stated` is the study before the plan resolved it. The contents of files take the place of their paths."""
    files = {"data": dataset.cohort.source.fingerprint, "test": dataset.external and dataset.external.fingerprint}
    return RunRecord(
        identity=_with_code_as_hashes(stated.model_dump(mode="json", exclude_defaults=True), plan) | files,
        study=_with_code_as_hashes(plan.study.model_dump(mode="json"), plan) | files,
        defaults=Study().model_dump(mode="json"),
    )


def data_fingerprint(problem: Problem) -> str:
    """A hash of what one split's trainings are given."""
    shape = problem.shape
    described = [problem.task.saved(), shape.width, shape.folds, shape.steps, problem.seed]
    fingerprint = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
    for array in (problem.x, problem.y, problem.fold, problem.trainable):
        fingerprint.update(np.ascontiguousarray(array).data)
    return fingerprint.hexdigest()


def search_fingerprint(plan: SearchPlan, problem: Problem) -> str:
    """That hash, and then one of the search. Results under another fingerprint must never be mixed with these."""
    settings = _with_code_as_hashes(plan.study.model_dump(mode="json", include=set(SEARCH_KEYS)), plan)
    return f"{data_fingerprint(problem)}-{digest(json.dumps(settings, sort_keys=True))}"
