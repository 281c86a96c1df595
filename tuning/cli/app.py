"""The command line. Each command imports what it needs when it runs, so that `--help` answers at once."""

from __future__ import annotations

import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from ...datasets.decisions import OpenQuestions
from ...datasets.errors import InputError
from ...datasets.wording import counted, printable
from ..errors import RunError
from ..garbage import collect_garbage_rarely

# The exit statuses.
FAILED = 1
MISTAKE = 2
STOPPED = 130

BEGUN = time.time()  # A time limit counts from here, before the slow imports.
app = typer.Typer(
    help="Tune ANN, CNN, RNN and classical models on a medical table with missing values.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Data = Annotated[
    str, typer.Argument(metavar="DATA|STUDY.yaml", help="A table, a folder of parts, an s3:// address or a study.")
]
Target = Annotated[str | None, typer.Option(metavar="COL", help="The outcome's column.")]
Positive = Annotated[str | None, typer.Option(metavar="LABEL", help="The label that is the event.")]
Duration = Annotated[
    list[str] | None,
    typer.Option(metavar="COL", help="The follow-up time, for a time to an event. Give it twice for two dates."),
]
Horizon = Annotated[
    list[float] | None, typer.Option(metavar="T...", help="The times by which to predict the risk, in its unit.")
]
Drop = Annotated[list[str] | None, typer.Option(metavar="COL", help="Leave a column out. Repeatable.")]
Group = Annotated[str | None, typer.Option(metavar="COL", help="The column that identifies a patient.")]
Test = Annotated[
    str | None, typer.Option(metavar="FILE", help="An external test set; all of DATA is then for development.")
]
Preset = Annotated[str | None, typer.Option(metavar="NAME", help="quick, default, thorough or paper.")]
Seed = Annotated[int | None, typer.Option(metavar="N", help="Seeds the splits and every model.")]
Set = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Any study key, or one inside it such as models.ann.epochs. Repeatable."
    ),
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Where to write; by default, under runs/.")]
Limit = Annotated[float | None, typer.Option(metavar="SECONDS", help="End by then, with the best model so far.")]
Sharing = Annotated[int | None, typer.Option(metavar="N", help="Packs that share a GPU: 2 by default, 0 for no GPU.")]
Model = Annotated[Path, typer.Argument(help="A run folder, or its model folder.")]
NewPatients = Annotated[str, typer.Argument(help="The new patients.")]
OutFile = Annotated[Path, typer.Option(metavar="FILE", help="The .csv or .parquet file to write.")]
HowToRead = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="How to read DATA.")]
Trust = Annotated[bool, typer.Option("--trust-code", help="Let the model's own module run.")]


def _settings(assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    from ..study.yaml_text import parse_assignments

    return parse_assignments(assignments or []) | {key: value for key, value in flags.items() if value is not None}


def _tune(data: Any, settings: dict[str, Any], **options: Any) -> None:
    from ..runner import RunOptions, run_study
    from .asking import with_answers
    from .terminal import print_run

    def run_with(answered: dict[str, Any]) -> Path:
        begun = BEGUN if answered is settings else time.time()  # Answering does not count against a time limit.
        return run_study(data, answered, RunOptions(begun=begun, **options)).path

    print_run(with_answers(run_with, settings))


@app.command()
def demo(out: Out = None) -> None:
    """Run the whole job on a table that comes with scikit-learn."""
    from ...datasets.examples.demo import ABOUT, demo_table

    print(ABOUT, file=sys.stderr)
    # Its columns all describe the sample on which the diagnosis is then made, and several are strong alone.
    settings = {"target": "diagnosis", "preset": "quick", "not_leaks": "all"}
    _tune(demo_table(), settings, out=out)


@app.command()
def inspect(
    data: Data,
    target: Target = None,
    positive: Positive = None,
    duration: Duration = None,
    horizon: Horizon = None,
    drop: Drop = None,
    group: Group = None,
    assignments: Set = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    write_study: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a starter study to edit.")] = None,
) -> None:
    """Show what was read, what is missing and what looks wrong."""
    from ..study.study import make_study
    from . import inspection

    study = make_study(
        data,
        _settings(
            assignments, target=target, positive=positive, duration=duration, horizon=horizon, drop=drop, group=group
        ),
    )
    found = inspection.inspect(study)
    if as_json:
        print(json.dumps(found.as_json(), indent=1))
    else:
        inspection.print_inspection(found)
    if write_study:
        inspection.write_starter(write_study.expanduser(), study, found)
        print(f"Wrote {write_study}. Edit it, then give it to `caretune run`.", file=sys.stderr)


@app.command()
def run(
    data: Data,
    target: Target = None,
    positive: Positive = None,
    duration: Duration = None,
    horizon: Horizon = None,
    drop: Drop = None,
    group: Group = None,
    test: Test = None,
    preset: Preset = None,
    seed: Seed = None,
    assignments: Set = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the plan, its time and its memory; train nothing.")
    ] = False,
    out: Out = None,
    reuse: Annotated[
        Path | None, typer.Option(metavar="RUN", help="An earlier run on the same data; train only what is new.")
    ] = None,
    time_limit: Limit = None,
    address: Annotated[
        str | None, typer.Option(metavar="RAY_ADDRESS", help="Join a cluster: auto or HOST:PORT.")
    ] = None,
    trials_per_gpu: Sharing = None,
    cpus: Annotated[
        int | None, typer.Option(metavar="N", help="Use at most so many cores; by default, all that it is allowed.")
    ] = None,
) -> None:
    """Search, ship a model and report on it. Repeating a run resumes it."""
    settings = _settings(
        assignments,
        target=target,
        positive=positive,
        duration=duration,
        horizon=horizon,
        drop=drop,
        group=group,
        test=test,
        preset=preset,
        seed=seed,
    )
    if dry_run:
        from ..study.study import make_study
        from .asking import with_answers
        from .dry_run import print_dry_run

        with_answers(lambda answered: print_dry_run(make_study(data, answered), cpus), settings)
    else:
        _tune(
            data,
            settings,
            out=out,
            time_limit=time_limit,
            address=address,
            trials_per_gpu=trials_per_gpu,
            reuse=reuse,
            cpus=cpus,
        )


def _write_for_each_patient(
    run: Path, data: str, out: Path, assignments: list[str] | None, *, trust_code: bool, explaining: bool
) -> None:
    from ..predictor import FileExplanations, FilePredictions, load
    from ..storage.outputs import check_predictions_path
    from ..storage.sheets import write_table

    out = out.expanduser()
    predictor = load(run, trust_code=trust_code)
    check_predictions_path(out, Path(data).expanduser(), run.expanduser())
    out.parent.mkdir(parents=True, exist_ok=True)
    predictions = (FileExplanations if explaining else FilePredictions)(predictor.model, data, _settings(assignments))
    rows = write_table(out, predictions)
    for note in predictions.notes():
        print(printable(note), file=sys.stderr)
    print(f"Wrote {counted(rows, 'row')} to {out}.", file=sys.stderr)


@app.command()
def predict(
    run: Model, data: NewPatients, out: OutFile, assignments: HowToRead = None, trust_code: Trust = False
) -> None:
    """Score a file with a saved model: one row a patient, in order."""
    _write_for_each_patient(run, data, out, assignments, trust_code=trust_code, explaining=False)


@app.command()
def explain(
    run: Model, data: NewPatients, out: OutFile, assignments: HowToRead = None, trust_code: Trust = False
) -> None:
    """Predict, and share each patient's prediction among the predictors."""
    _write_for_each_patient(run, data, out, assignments, trust_code=trust_code, explaining=True)


@app.command()
def validate(
    run: Model,
    data: NewPatients,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the report.")],
    recalibrate: Annotated[
        bool, typer.Option("--recalibrate", help="Also write a model that is updated on these patients.")
    ] = False,
    assignments: HowToRead = None,
    trust_code: Trust = False,
) -> None:
    """Score a saved model on new patients whose outcomes are known."""
    from ..predictor import load
    from ..validation import validate
    from .asking import with_answers
    from .terminal import print_validation

    model = load(run, trust_code=trust_code).model
    out = out.expanduser()
    with_answers(
        lambda answered: validate(model, data, out, answered, recalibrating=recalibrate), _settings(assignments)
    )
    print_validation(out, model.fitted.task)


@app.command()
def report(runs: Annotated[list[Path], typer.Argument(metavar="RUN...")], out: Out = None) -> None:
    """Rebuild one run's report, finished or not, or merge several runs into a comparison."""
    from ..reporting.comparison import compare
    from ..reporting.page import write_report
    from ..reporting.run_files import RunFiles
    from ..storage.folder import run_folder
    from ..storage.outputs import claim_for_report
    from .terminal import print_comparison

    folders = list(dict.fromkeys(run_folder(folder).resolve() for folder in runs))
    single = len(folders) == 1
    out = (out or (runs[0] if single else Path("runs/comparison"))).expanduser()
    if not (single and out.resolve() == folders[0]):
        claim_for_report(out)
    if single:
        print(f"Report: {write_report(RunFiles.read(folders[0]), out)}")
    else:
        print_comparison(compare(folders, out), out)


@app.command()
def paper(
    tables: Annotated[list[str] | None, typer.Argument(metavar="[wuhan|einstein|cervical]...")] = None,
    data_dir: Annotated[Path, typer.Option(metavar="DIR", help="Where the paper's files are.")] = Path("data"),
    out: Out = None,
    time_limit: Annotated[float | None, typer.Option(metavar="SECONDS", help="For each of a table's two runs.")] = None,
) -> None:
    """Run the paper's recipe on its tables, and print our figures beside the published ones."""
    from .paper import reproduce

    reproduce(tables or [], data_dir.expanduser(), (out or Path("runs/paper")).expanduser(), time_limit)


@app.command()
def submit(
    data: Data,
    target: Target = None,
    positive: Positive = None,
    duration: Duration = None,
    horizon: Horizon = None,
    drop: Drop = None,
    group: Group = None,
    test: Test = None,
    preset: Preset = None,
    seed: Seed = None,
    assignments: Set = None,
    out: Out = None,
    time_limit: Limit = None,
    address: Annotated[
        str, typer.Option(metavar="URL", help="The tunnel of `ray dashboard`.")
    ] = "http://127.0.0.1:8265",
    trials_per_gpu: Sharing = None,
) -> None:
    """`run`, as a job on a cluster. The job outlives this command; repeat it to follow and fetch."""
    from ..cluster.submit import submit_run
    from ..study.study import make_study
    from .asking import with_answers
    from .terminal import print_run

    settings = _settings(
        assignments,
        target=target,
        positive=positive,
        duration=duration,
        horizon=horizon,
        drop=drop,
        group=group,
        test=test,
        preset=preset,
        seed=seed,
    )

    def submit_with(answered: dict[str, Any]) -> Path:
        return submit_run(make_study(data, answered), address, out, time_limit, trials_per_gpu).path

    print_run(with_answers(submit_with, settings))


def _fail(message: object, status: int) -> int:
    print(printable(str(message)), file=sys.stderr)
    return status


def _with_a_flag_for_each_horizon(words: list[str]) -> list[str]:
    """`--horizon 365 730` becomes `--horizon 365 --horizon 730`, since an option takes one value at a time."""
    spelled_out: list[str] = []
    for word in words:
        if spelled_out[-2:-1] == ["--horizon"] and word.replace(".", "", 1).isdigit():
            spelled_out.append("--horizon")
        spelled_out.append(word)
    return spelled_out


def _exit_status() -> int:
    try:
        app(_with_a_flag_for_each_horizon(sys.argv[1:]))
    except SystemExit as ending:
        if ending.code == STOPPED:
            return _fail("Stopped. Finished work is kept, and the same command goes on.", STOPPED)
        if isinstance(ending.code, str):
            return _fail(ending.code, FAILED)
        return ending.code or 0
    except InputError as error:
        return _fail(error if isinstance(error, OpenQuestions) else f"Error: {error}", MISTAKE)
    except (RunError, OSError) as error:
        return _fail(f"Error: {error}", FAILED)
    return 0


def main() -> None:
    collect_garbage_rarely()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = _exit_status()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # All is written and closed, and unloading torch and Ray would take a further second.
