"""`caretune submit`: a run as a Ray job, through nothing but the Jobs API.

The study and its data go up as one archive, in pieces that fit Ray's upload limit. The job is named for their
contents, so the same command finds it again, follows it and brings its folder home.
"""

from __future__ import annotations

import base64
import hashlib
import io
import json
import logging
import os
import shlex
import shutil
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from ...datasets.errors import InputError
from ...datasets.files.locate import existing, is_remote, list_files
from ...datasets.wording import printable
from ...models.own_code import is_reference
from ..errors import RunError
from ..storage.folder import RUNS, Run, RunRecord, check_usable, claimed, folder_name
from ..storage.records import Summary
from ..study.loading import load_study, open_source
from ..study.own_code.reading import OwnCode
from ..study.own_code.references import LOSS, METRIC
from ..study.study import FILE_KEYS, Study, with_code
from .private_api import is_rays_own_log_line
from .process_state import environment
from .remote import ARCHIVE_MARK, CONTENTS_MARK

PIECE_BYTES = 80 * 2**20  # Ray uploads at most 100 MiB for a job.
LARGEST_CHECKED_BYTES = 2**29
LOOPBACK = "localhost,127.0.0.1,127.0.0.0/8,::1"
REMOTE = "python -m caretune.tuning.cluster.remote"


def _bundle(study: Study) -> tuple[dict[str, Path], dict[str, str]]:
    """By their names on the head, the tables to send, and the texts of the study and of the code that it names."""
    files: dict[str, Path] = {}
    settings = study.model_dump(exclude_unset=True)
    for key in FILE_KEYS:
        if settings.get(key) and not is_remote(settings[key]):
            table = existing(settings[key])
            for part in list_files(table):
                files[f"{key}/{Path(part.path).relative_to(table.parent).as_posix()}"] = Path(part.path)
            settings[key] = f"{key}/{table.name}"

    own_code = OwnCode.of(study)

    def send_code(family: str, key: str, spelling: str) -> list[str]:
        code = own_code.metric if key == METRIC and own_code.metric else own_code.named(family, key, spelling)
        is_on_disk = is_reference(spelling) and spelling.rsplit(":", 1)[0] not in study.code
        if not is_on_disk:
            return [spelling]
        home = PurePosixPath("code", key if key in (METRIC, LOSS) else f"family-{family}")
        folder = home / PurePosixPath(code.reference).parent
        texts.update({str(folder / path): text for path, text in code.files.items()})
        return [str(home / code.reference)]

    texts: dict[str, str] = {}
    settings = with_code(settings, send_code)
    return files, texts | {"study.yaml": yaml.safe_dump(settings, sort_keys=False)}


def _write_archive(study: Study, archive: Path) -> str:
    """Write the archive, and return a hash of what it holds."""
    files, texts = _bundle(study)
    digest = hashlib.sha256("".join(texts.values()).encode())
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as packed:
        for name, text in texts.items():
            packed.writestr(name, text)
        for name, path in files.items():
            packed.write(path, name)
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


class _Jobs:
    def __init__(self, address: str) -> None:
        from ray.job_submission import JobSubmissionClient

        self.name = "new"
        """That of the run, once it is known."""
        with environment(RAY_ADDRESS=address, RAY_API_SERVER_ADDRESS=address):  # These would override it.
            self.client = JobSubmissionClient(address)

    def start(self, *words: object, folder: Path | None = None) -> str:
        job: str = self.client.submit_job(
            entrypoint=f"{REMOTE} {shlex.join(map(str, words))}",
            submission_id=f"caretune-{self.name}-{words[0]}-{time.time_ns()}",
            runtime_env={"working_dir": str(folder)} if folder else None,
        )
        return job

    def earlier_runs(self) -> list[Any]:
        """The jobs that ran this study on these files, the latest last."""
        prefix = f"caretune-{self.name}-run-"
        runs = [job for job in self.client.list_jobs() if (job.submission_id or "").startswith(prefix)]
        return sorted(runs, key=lambda job: job.submission_id or "")

    def wait(self, job: str, *, show: bool = False) -> Any:
        """Wait until the job ends. With `show`, its progress is passed on."""
        shown = 0
        while True:
            info = self.client.get_job_info(job)
            if show:
                lines = self.client.get_job_logs(job).split("\n")[:-1]
                for line in lines[shown:]:
                    if not is_rays_own_log_line(line):
                        print(printable(line), file=sys.stderr, flush=True)
                shown = len(lines)
            if info.status.is_terminal():
                return info
            time.sleep(1 if show else 0.2)

    def do(self, *words: object, folder: Path | None = None) -> str:
        """Run a short job to its end, and return its log."""
        job = self.start(*words, folder=folder)
        info = self.wait(job)
        if info.status != "SUCCEEDED":
            raise RunError(
                f"The cluster could not {words[0]} the files. Is this version of caretune installed there?\n"
                f"{info.message}"
            )
        log: str = self.client.get_job_logs(job)
        self.client.delete_job(job)
        return log

    def contents_of(self, tables: Sequence[str]) -> str:
        """A hash of the tables at these addresses, so that a changed one is another run."""
        return self.do("fingerprint", *tables).rpartition(CONTENTS_MARK)[2].split()[0] if tables else ""

    def upload(self, archive: Path) -> None:
        with archive.open("rb") as file:
            for number, piece in enumerate(iter(lambda: file.read(PIECE_BYTES), b"")):
                folder = archive.with_name(f"piece-{number}")
                folder.mkdir()
                (folder / "piece").write_bytes(piece)
                self.do("receive", self.name, number * PIECE_BYTES, folder=folder)
                shutil.rmtree(folder)

    def download(self, out: Path) -> None:
        try:
            lines = self.do("send", self.name).splitlines()
        finally:
            self.do("erase", self.name)
        content = b"".join(
            base64.b64decode(line.removeprefix(ARCHIVE_MARK)) for line in lines if line.startswith(ARCHIVE_MARK)
        )
        with zipfile.ZipFile(io.BytesIO(content)) as run, claimed(out, RunRecord.of(json.loads(run.read("run.json")))):
            here = Summary.read(out)
            if here and here.complete and not json.loads(run.read("summary.json"))["complete"]:
                print(f"{out} is complete already, and the job's search is not, so it is kept.", file=sys.stderr)
                return
            (out / "summary.json").unlink(missing_ok=True)
            for stale in ("tensorboard", "model", "figures"):
                shutil.rmtree(out / stale, ignore_errors=True)
            # The summary goes last, as it is what marks the run as done.
            run.extractall(out, sorted(run.namelist(), key=lambda name: name == "summary.json"))


def _still_serves(job: Any, out: Path) -> bool:
    """Whether an earlier job is running, or ended well and has not had its folder fetched."""
    if not job.status.is_terminal():
        return True
    return job.status == "SUCCEEDED" and not (out / "summary.json").exists()


def _run_and_fetch(jobs: _Jobs, archive: Path, out: Path, flags: list[str]) -> None:
    earlier = jobs.earlier_runs()
    if earlier and _still_serves(earlier[-1], out):
        job = earlier[-1].submission_id
    else:
        jobs.upload(archive)
        job = jobs.start("run", jobs.name, *flags)
    print(f"Job {job} runs on whether or not this command does; repeat it to follow the job.", file=sys.stderr)
    info = jobs.wait(job, show=True)
    if info.status != "SUCCEEDED":
        error = InputError if info.driver_exit_code == 2 else RunError
        raise error(f"The job {info.status.value.lower()}; see above. Finished packs are kept on the head.")
    jobs.download(out)


def _check_here(study: Study) -> None:
    """Find mistakes and ask open questions before anything is sent.

    A table in S3, or one too large for a laptop, is left to the head. Its job then ends with the same message.
    """
    tables = [table for table in (study.data, study.test) if table]
    if any(map(is_remote, tables)):
        return
    size = sum(Path(part.path).stat().st_size for table in tables for part in list_files(table))
    if size > LARGEST_CHECKED_BYTES:
        open_source(study)
    else:
        load_study(study)[1].require_answers()


@contextmanager
def _reaching(address: str) -> Iterator[None]:
    """Requests to the tunnel carry the cluster's token and the data, so they never go through the user's proxy."""
    from ray.exceptions import AuthenticationError

    bypassed = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), LOOPBACK]))
    try:
        with environment(no_proxy=bypassed):
            yield
    except RunError:
        raise
    except AuthenticationError:
        raise RunError(
            f"This machine does not have the token of the Ray at {address}. Copy ~/.ray/auth_token from the machine "
            "that ran `ray up`."
        ) from None
    except (OSError, RuntimeError) as error:
        raise RunError(
            f"No answer from Ray at {address}: {str(error).splitlines()[0][:200]}\n"
            "Open the tunnel with `ray dashboard cluster.yaml`, and repeat this command."
        ) from None


def submit_run(
    study: Study, address: str, out: Path | None, time_limit: float | None, trials_per_gpu: int | None
) -> Run:
    if study.data is None or study.target is None:
        raise InputError("Name the table, and its outcome's column with --target or `target:`.")
    if not address.startswith(("http://", "https://")):
        raise InputError(f"--address {address}: give the dashboard's address, such as http://127.0.0.1:8265.")
    _check_here(study)
    logging.disable(logging.WARNING)
    if out:
        check_usable(out.expanduser())
    with tempfile.TemporaryDirectory() as scratch:
        archive = Path(scratch) / "inputs.zip"
        contents = _write_archive(study, archive)
        with _reaching(address):
            jobs = _Jobs(address)
            contents += jobs.contents_of([str(table) for table in (study.data, study.test) if is_remote(table)])
            jobs.name = folder_name(Path(study.data).name, {"contents": contents})
            out = (out or RUNS / jobs.name).expanduser()
            check_usable(out)
            options = {"--time-limit": time_limit, "--trials-per-gpu": trials_per_gpu}
            flags = [f"{flag}={value}" for flag, value in options.items() if value is not None]
            _run_and_fetch(jobs, archive, out, flags)
    return Run.open(out)
