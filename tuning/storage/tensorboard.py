"""TensorBoard's event files, written directly. Each configuration gets a folder, with no thread or open file."""

from __future__ import annotations

import math
import os
import shutil
import struct
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import google_crc32c
from tensorboard.compat.proto.event_pb2 import Event

from ...datasets.arrays import Array
from ...models.tasks.base import Ranking, Task
from ...models.trials import Config, TrialResult
from .tensorboard_columns import LIVE, Columns, Grid

MOST_SHOWN = 500  # TensorBoard's page selects no more runs than this.
FILE_VERSION = "brain.Event:2"
SETTINGS_FILE = "events.out.tfevents.0.settings"  # TensorBoard reads a folder's files in the order of their names.


def _with_checksum(data: bytes) -> bytes:
    """The file format's masked CRC. TensorBoard's own writer computes it in Python, which is far too slow."""
    crc = google_crc32c.value(data)
    rotated = (crc >> 15) | (crc << 17)
    return data + struct.pack("<I", (rotated + 0xA282EAD8) & 0xFFFFFFFF)


def _record(**fields: Any) -> bytes:
    event = Event(wall_time=time.time(), **fields).SerializeToString()
    return _with_checksum(struct.pack("<Q", len(event))) + _with_checksum(event)


def _scalars(step: int, values: Iterable[tuple[str, float]]) -> bytes:
    defined = [{"tag": tag, "simple_value": value} for tag, value in values if not math.isnan(value)]
    return _record(step=step, summary={"value": defined})


def curve_tags(task: Task) -> list[str]:
    """In the order of a `CurvePoint`."""
    return [f"{measure}/{rows}" for measure in ("loss", task.curve_score) for rows in ("training", "validation")]


def _id_in(name: str) -> str:
    return name.rpartition(" ")[2]


class TensorBoardWriter:
    """Past `MOST_SHOWN` configurations, a new result takes the place of the least promising."""

    def __init__(
        self, path: Path, task: Task, ranking: Ranking, earlier: Iterable[TrialResult], grids: Sequence[Grid] = ()
    ) -> None:
        """`earlier` are the results of the run that this one resumes. Any other folder that it left is removed."""
        self.path = path
        self.ranking = ranking
        self.tags = curve_tags(task)
        self.columns = Columns(grids)
        self.file_name = f"events.out.tfevents.{int(time.time())}.caretune.{os.getpid()}"
        self.folders: dict[str, Path] = {}
        """By configuration id."""
        self.epochs_written: dict[str, int] = {}
        """By configuration id, for the folders that this process began."""
        self.ranks: dict[str, tuple[int, float, float, str]] = {}
        """By configuration id, for the folders that have a result."""
        path.mkdir(exist_ok=True)
        results = {result.config.id: result for result in earlier}
        for folder in filter(Path.is_dir, path.iterdir()):
            if result := results.get(_id_in(folder.name)):
                self.folders[result.config.id] = folder
                self.ranks[result.config.id] = ranking(result)
            else:
                shutil.rmtree(folder)
        metrics = dict.fromkeys([ranking.metric.name, *task.selection_metrics])
        experiment = self.columns.experiment([f"cv/{metric}" for metric in metrics])
        self.heading = _record(file_version=FILE_VERSION) + _record(summary=experiment)

    def _write_settings(self, config: Config, status: str, name: str) -> None:
        session = _record(summary=self.columns.session(config, status, name))
        (self.folders[config.id] / SETTINGS_FILE).write_bytes(self.heading + session)

    def _append(self, config: Config, records: Iterable[bytes]) -> None:
        with (self.folders[config.id] / self.file_name).open("ab") as file:
            file.write(b"".join(records))

    def _remove(self, config_id: str) -> None:
        if config_id in self.folders:
            shutil.rmtree(self.folders.pop(config_id), ignore_errors=True)

    def _begin(self, config: Config) -> None:
        """A configuration that trains again sends its whole curve, so what an earlier process wrote is replaced."""
        self._remove(config.id)
        folder = self.folders[config.id] = self.path / self.columns.name_of(config)
        folder.mkdir()
        self._write_settings(config, LIVE, folder.name)
        self._append(config, [_record(file_version=FILE_VERSION)])
        self.epochs_written[config.id] = 0

    def _has_room(self, config: Config) -> bool:
        return config.id in self.folders or len(self.folders) < MOST_SHOWN

    def _extend(self, config: Config, curve: Array | None) -> None:
        if config.id not in self.epochs_written:
            self._begin(config)
        written = self.epochs_written[config.id]
        if curve is not None and len(curve) > written:
            new_points = enumerate(curve[written:].tolist(), written + 1)
            self._append(config, (_scalars(epoch, zip(self.tags, point)) for epoch, point in new_points))
            self.epochs_written[config.id] = len(curve)

    def add_curves(self, configs: Iterable[Config], curves: Mapping[str, Array]) -> None:
        for config in configs:
            if config.id in curves and self._has_room(config):
                self._extend(config, curves[config.id])

    def add_result(self, result: TrialResult) -> None:
        config = result.config
        if not self._has_room(config):
            worst = max(self.ranks, key=lambda config_id: self.ranks[config_id], default=None)
            if worst is None or self.ranks[worst] < self.ranking(result):
                return
            self._remove(worst)
            del self.ranks[worst]
            self.epochs_written.pop(worst, None)
        self._extend(config, result.curve)
        self.ranks[config.id] = self.ranking(result)
        if result.scores:
            scores = [(f"cv/{metric}", value) for metric, value in result.scores.items()]
            self._append(config, [_scalars(result.epochs_trained, scores)])

    def finish(self, best_first: Sequence[TrialResult]) -> None:
        """TensorBoard lists runs by name, so each name now starts with its rank. It also says if it was stopped."""
        digits = len(str(len(best_first)))
        for rank, result in enumerate(best_first, 1):
            config = result.config
            if config.id not in self.folders and len(self.folders) < MOST_SHOWN:  # It was reused from another run.
                self.add_result(result)
            if folder := self.folders.get(config.id):
                words = [f"{rank:0{digits}}", *([] if result.status == "complete" else [result.status.upper()])]
                name = " ".join([*words, self.columns.name_of(config)])
                self._write_settings(config, result.status, name)
                self.folders[config.id] = folder.rename(self.path / name)
