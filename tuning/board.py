"""TensorBoard's event files, written directly: a run a configuration, with no thread or open file each."""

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
from tensorboard.plugins.hparams import summary_v2 as hp

from ..models.problem import CURVE, Array, Config, Outcome
from ..models.scores import SELECTION
from .schedule import ranking

MOST_RUNS = 500  # TensorBoard's page selects no more.


def _record(event: Any) -> bytes:
    """TensorBoard's own writer computes these checksums in Python, which took longer than the rest of the driver."""

    def checked(data: bytes) -> bytes:
        crc = google_crc32c.value(data)
        return data + struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)

    data = event.SerializeToString()
    return checked(struct.pack("<Q", len(data))) + checked(data)


def _scalars(step: int, values: Iterable[tuple[str, float]]) -> bytes:
    event = Event(wall_time=time.time(), step=step)
    for tag, value in values:
        if not math.isnan(value):
            event.summary.value.add(tag=tag, simple_value=value)
    return _record(event)


def _shown(value: Any) -> bool | int | float | str:
    return value if isinstance(value, int | float | str) else json.dumps(value)


class Board:
    """Past `MOST_RUNS`, a result takes the place of the least promising."""

    def __init__(self, path: Path, metric: str, earlier: Iterable[Outcome]) -> None:
        self.path, self.rank = path, ranking(metric)
        self.name = f"events.out.tfevents.{int(time.time())}.caretune.{os.getpid()}"
        self.written: dict[str, int] = {}
        """For the runs begun by this process, the last epoch written."""
        path.mkdir(exist_ok=True)
        known = {outcome.config.id: outcome for outcome in earlier}
        self.settled = {run.name: self.rank(known[run.name]) for run in path.iterdir() if run.name in known}
        for run in path.iterdir():
            if run.is_dir() and run.name not in known:
                shutil.rmtree(run)

    def _append(self, run: str, records: Iterable[bytes]) -> None:
        with (self.path / run / self.name).open("ab") as file:
            file.write(b"".join(records))

    def _begin(self, config: Config) -> None:
        """A configuration that trains again starts from its seed, so an earlier process's run is replaced."""
        shutil.rmtree(self.path / config.id, ignore_errors=True)
        (self.path / config.id).mkdir()
        settings = {"model": config.model} | {key: _shown(value) for key, value in config.params.items()}
        events = Event(file_version="brain.Event:2"), Event(summary=hp.hparams_pb(settings, trial_id=config.id))
        for event in events:
            event.wall_time = time.time()
        self._append(config.id, map(_record, events))
        self.written[config.id] = 0

    def _has_room(self, key: str) -> bool:
        return key in self.written or key in self.settled or len(self.written.keys() | self.settled.keys()) < MOST_RUNS

    def grow(self, configs: Iterable[Config], curves: Mapping[str, Array | None]) -> None:
        for config in configs:
            if config.id in curves and self._has_room(config.id):
                if config.id not in self.written:
                    self._begin(config)
                curve, done = curves[config.id], self.written[config.id]
                if curve is not None and len(curve) > done:
                    points = enumerate(curve[done:].tolist(), done + 1)
                    self._append(config.id, (_scalars(epoch, zip(CURVE, point)) for epoch, point in points))
                    self.written[config.id] = len(curve)

    def settle(self, outcome: Outcome) -> None:
        key = outcome.config.id
        if not self._has_room(key):
            worst = max(self.settled, key=self.settled.__getitem__, default=None)
            if worst is None or self.settled[worst] < self.rank(outcome):
                return
            shutil.rmtree(self.path / worst)
            del self.settled[worst]
            self.written.pop(worst, None)
        self.grow([outcome.config], {key: outcome.curve})
        self.settled[key] = self.rank(outcome)
        if outcome.scores:
            self._append(key, [_scalars(outcome.epochs_trained, ((f"cv/{k}", outcome.scores[k]) for k in SELECTION))])
