"""TensorBoard's event files, written directly. Each configuration gets a folder, with no thread or open file."""

from __future__ import annotations

import json
import math
import os
import shutil
import struct
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import google_crc32c
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams import summary_v2 as hparams

from ...datasets.arrays import Array
from ...models.tasks.base import Ranking, Task
from ...models.trials import Config, TrialResult

MOST_SHOWN = 500  # TensorBoard's page selects no more runs than this.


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


def _as_hparam(value: Any) -> bool | int | float | str:
    return value if isinstance(value, int | float | str) else json.dumps(value)


def curve_tags(task: Task) -> list[str]:
    """In the order of a `CurvePoint`."""
    return [f"{measure}/{rows}" for measure in ("loss", task.curve_score) for rows in ("training", "validation")]


class TensorBoardWriter:
    """Past `MOST_SHOWN` configurations, a new result takes the place of the least promising."""

    def __init__(self, path: Path, task: Task, ranking: Ranking, earlier: Iterable[TrialResult]) -> None:
        """`earlier` are the results of the run that this one resumes. Any other folder that it left is removed."""
        self.path = path
        self.ranking = ranking
        self.tags = curve_tags(task)
        self.file_name = f"events.out.tfevents.{int(time.time())}.caretune.{os.getpid()}"
        self.epochs_written: dict[str, int] = {}
        """By configuration id, for the folders that this process began."""
        self.ranks: dict[str, tuple[int, float, float, str]] = {}
        """By configuration id, for the folders that have a result."""
        path.mkdir(exist_ok=True)
        results = {result.config.id: result for result in earlier}
        for folder in path.iterdir():
            if folder.name in results:
                self.ranks[folder.name] = ranking(results[folder.name])
            elif folder.is_dir():
                shutil.rmtree(folder)

    def _append(self, config: Config, records: Iterable[bytes]) -> None:
        with (self.path / config.id / self.file_name).open("ab") as file:
            file.write(b"".join(records))

    def _begin(self, config: Config) -> None:
        """A configuration that trains again starts from its seed, so what an earlier process wrote is replaced."""
        shutil.rmtree(self.path / config.id, ignore_errors=True)
        (self.path / config.id).mkdir()
        settings = {"model": config.family} | {key: _as_hparam(value) for key, value in config.params.items()}
        summary = hparams.hparams_pb(settings, trial_id=config.id)
        self._append(config, [_record(file_version="brain.Event:2"), _record(summary=summary)])
        self.epochs_written[config.id] = 0

    def _has_room(self, config: Config) -> bool:
        if config.id in self.epochs_written or config.id in self.ranks:
            return True
        return len(self.epochs_written.keys() | self.ranks.keys()) < MOST_SHOWN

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
            shutil.rmtree(self.path / worst)
            del self.ranks[worst]
            self.epochs_written.pop(worst, None)
        self._extend(config, result.curve)
        self.ranks[config.id] = self.ranking(result)
        if result.scores:
            scores = [(f"cv/{metric}", value) for metric, value in result.scores.items()]
            self._append(config, [_scalars(result.epochs_trained, scores)])
