"""What TensorBoard shows of a configuration: its run's name, and its row in the HParams tab."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import api_pb2, metadata, plugin_data_pb2, summary_v2

from ...models.families.hyperparameters import Axes
from ...models.trials import STATUSES, Config

Grid = Mapping[str, Axes]

# The tab opens with five columns, and draws no line for a run that lacks one of them. So every run has these five.
FIRST_COLUMNS: dict[str, Any] = {"model": "", "status": "", "layers": "none", "learning_rate": 0.0, "settings": ""}
LIVE = "training"  # The status of every run until the search ends.
LONGEST_SETTINGS = 120  # In a folder's name.


def _is_a_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


class Columns:
    def __init__(self, grids: Sequence[Grid]) -> None:
        values: dict[tuple[str, str], list[Any]] = {}
        for family, axes in (item for grid in grids for item in grid.items()):
            for key, axis in axes.items():
                for value in axis:
                    is_a_range = isinstance(value, dict) and "log" in value
                    values.setdefault((family, key), []).extend([value["min"], value["max"]] if is_a_range else [value])
        self.searched = [name for name, axis in values.items() if any(value != axis[0] for value in axis)]
        """Pairs of a family and a key."""
        self.choices = {"model": sorted({family for grid in grids for family in grid}), "status": [LIVE, *STATUSES]}
        """Each of these gets a box to tick."""
        self.is_numeric = {key: _is_a_number(value) for key, value in FIRST_COLUMNS.items()}
        for (_, key), axis in values.items():
            self.is_numeric[key] = self.is_numeric.get(key, True) and all(map(_is_a_number, axis))

    def _searched_settings(self, config: Config) -> str:
        keys = [key for family, key in self.searched if family == config.family]
        return " ".join(f"{key}={_as_text(config.params.get(key))}" for key in keys)

    def name_of(self, config: Config) -> str:
        """The family, the settings that were searched, and lastly the id."""
        safe = re.sub(r"[^\w=.,+ -]", "_", self._searched_settings(config), flags=re.ASCII)[:LONGEST_SETTINGS]
        return " ".join(filter(None, [config.family, safe, config.id]))

    def session(self, config: Config, status: str, name: str) -> Any:
        described = {"model": config.family, "status": status, "settings": self._searched_settings(config)}
        values = FIRST_COLUMNS | config.params | described
        row = {key: value if self.is_numeric.get(key) else _as_text(value) for key, value in values.items()}
        return summary_v2.hparams_pb(row, trial_id=name)

    def experiment(self, metrics: Sequence[str]) -> Any:
        """TensorBoard puts first the columns that are said to differ. It leaves the metrics in this order."""
        kinds = {True: api_pb2.DATA_TYPE_FLOAT64, False: api_pb2.DATA_TYPE_STRING}
        experiment = api_pb2.Experiment(metric_infos=[{"name": {"tag": tag}} for tag in metrics])
        for key, is_numeric in self.is_numeric.items():
            column = experiment.hparam_infos.add(name=key, type=kinds[is_numeric], differs=key in FIRST_COLUMNS)
            if key in self.choices:
                column.domain_discrete.extend(self.choices[key])
        about = metadata.create_summary_metadata(plugin_data_pb2.HParamsPluginData(experiment=experiment))
        return Summary(value=[{"tag": metadata.EXPERIMENT_TAG, "metadata": about, "tensor": metadata.NULL_TENSOR}])
