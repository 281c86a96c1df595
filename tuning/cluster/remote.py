"""The head's half of `caretune submit`: each of its functions is a job."""

from __future__ import annotations

import base64
import hashlib
import io
import os
import shutil
import sys
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

JOB_HOME = "~/caretune"  # A job's working folder is deleted after it, so runs live here on the head.
ARCHIVE_MARK = "caretune-archive:"
CONTENTS_MARK = "caretune-contents:"
LINE_BYTES = 3 * 2**14  # A multiple of 3, so that base64 needs no padding.


def fingerprint(*tables: str) -> None:
    """Print a hash of what these addresses hold now. The head may be the only machine that can read them."""
    from ...datasets.errors import InputError
    from ...datasets.files.locate import list_files

    digest = hashlib.sha256()
    with suppress(InputError, OSError):  # The run itself will say what is wrong with such a table.
        for chunk in (chunk for table in tables for file in list_files(table) for chunk in file.chunks()):
            digest.update(chunk)
    print(CONTENTS_MARK + digest.hexdigest())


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


def erase(name: str) -> None:
    """Delete the logs that `send` left, which hold patients' predictions. Ray keeps a deleted job's log."""
    logs = Path("/proc/self/fd/1").readlink().parent  # This job's own log lies among them.
    for log in logs.glob(f"job-driver-caretune-{name}-send-*"):
        log.unlink()


if __name__ == "__main__":
    commands: dict[str, Callable[..., None]] = {
        each.__name__: each for each in (fingerprint, receive, run, send, erase)
    }
    commands[sys.argv[1]](*sys.argv[2:])
