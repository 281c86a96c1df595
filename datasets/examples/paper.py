"""The paper's three tables: where they come from, and which of their columns give the outcome away."""

from __future__ import annotations

import hashlib
import io
import urllib.request
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import InputError

MOST_BYTES = 2**24


@dataclass(frozen=True)
class PaperTable:
    file: str
    target: str
    origin: str
    leaks: list[str]
    drop: list[str] = field(default_factory=list)
    url: str | None = None
    sha256: str | None = None


TABLES = {
    "wuhan": PaperTable(
        "iwendi_data.csv",
        "death",
        "cvd/data.csv in the GitHub repository Atharva-Peshkar/Covid-19-Patient-Health-Analytics (Iwendi et al. 2020)",
        leaks=["location"],
        drop=["recov"],  # It rules death out, and the paper's count of six shows that it was not used.
    ),
    "einstein": PaperTable(
        "dataset.xlsx",
        "SARS-Cov-2 exam result",
        "Kaggle's einsteindata4u/covid19 (Hospital Israelita Albert Einstein), which needs a login",
        leaks=[
            f"Patient addmited to {ward} (1=yes, 0=no)"
            for ward in ("regular ward", "semi-intensive unit", "intensive care unit")
        ],
    ),
    "cervical": PaperTable(
        "risk_factors_cervical_cancer.csv",
        "Biopsy",
        "the UCI repository, doi 10.24432/C5Z310 (Fernandes, Cardoso and Fernandes 2017; CC BY 4.0)",
        leaks=["Hinselmann", "Schiller", "Citology"],
        url="https://archive.ics.uci.edu/static/public/383/cervical+cancer+risk+factors.zip",
        sha256="8df193ad5c9ff4288fb4c401eef70dcd2cbda404ce7f82ac74c68cfc960ab063",
    ),
}


def fetch(table: PaperTable, folder: Path) -> Path:
    """The table's file. One that is free to download is downloaded if it is absent, and kept if its hash is right."""
    path = folder / table.file
    if path.exists():
        return path
    by_hand = f"Get it from {table.origin}, and save it as {path}."
    if table.url is None:
        raise InputError(f"{table.file} is not in {folder}. {by_hand}")
    try:
        with urllib.request.urlopen(table.url, timeout=60) as response:
            archive = zipfile.ZipFile(io.BytesIO(response.read(MOST_BYTES)))
        content = archive.open(table.file).read(MOST_BYTES)
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot download {table.file}: {error}. {by_hand}") from None
    if hashlib.sha256(content).hexdigest() != table.sha256:
        raise InputError(f"The downloaded {table.file} does not have the expected SHA-256, and was not kept. {by_hand}")
    folder.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path
