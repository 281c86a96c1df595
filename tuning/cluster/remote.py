"""The head's half of `caretune submit`: `receive NAME OFFSET`, `run NAME [FLAG]...` and `send NAME`."""

from __future__ import annotations

import base64
import io
import os
import shutil
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path

JOB_HOME = "~/caretune"  # A job's working folder is deleted after it, so runs live here on the head.
ARCHIVE_MARK = "caretune-archive:"
LINE_BYTES = 3 * 2**14  # A multiple of 3, so that base64 needs no padding.


def receive(name: str, offset: str) -> None:
    """Add the piece in the job's working folder to the archive."""
    archive = Path(JOB_HOME, "inputs", f"{name}.zip").expanduser()
    archive.parent.mkdir(parents=True, exist_ok=True)
    with archive.open("ab") as file:
        file.truncate(int(offset))
        file.write(Path("piece").read_bytes())


def run(name: str, *flags: str) -> None:
    """Become `caretune run`, which keeps its results to itself: `submit` prints them once the folder is home."""
    inputs = Path(JOB_HOME, "inputs", name).expanduser()
    shutil.unpack_archive(f"{inputs}.zip", inputs)
    Path(f"{inputs}.zip").unlink()
    words = ["run", str(inputs / "study.yaml"), "--out", str(Path(JOB_HOME, "runs", name).expanduser()), *flags]
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    os.execv(sys.executable, [sys.executable, "-m", "caretune.tuning", *words])


def send(name: str) -> None:
    """Print the run folder, since a job's log is all that the Jobs API gives back."""
    folder = Path(JOB_HOME, "runs", name).expanduser()
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in folder.rglob("[!.]*"):
            archive.write(path, path.relative_to(folder))
    content.seek(0)
    while piece := content.read(LINE_BYTES):
        print(ARCHIVE_MARK + base64.b64encode(piece).decode())


if __name__ == "__main__":
    commands: dict[str, Callable[..., None]] = {"receive": receive, "run": run, "send": send}
    commands[sys.argv[1]](*sys.argv[2:])
