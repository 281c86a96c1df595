"""Plants traps in real tables, under meaningless names, and counts how many caretune catches.

For repeated patients and copies it also trains a small search three ways: as caretune splits the rows, with the true
patients given, and with every row on its own. The first and the last are reported as their AUC less the second's.
"""

import multiprocessing
from dataclasses import replace

import numpy as np
import pandas as pd
from harness import CORES, arguments, print_table, remembered
from public_tables import clean_tables, followed_tables
from without_ray import fit_here, one_core

from caretune.datasets.cohort.splits import make_splits
from caretune.datasets.dataset import questions_of
from caretune.tuning.evaluation.bootstrap import of_shipped_model
from caretune.tuning.study.loading import load_study
from caretune.tuning.study.study import make_study

PLANTED = "q1"
MOST_PATIENTS = 600
SPLIT_SEEDS = 3  # On tables this small, the luck of one split moves an AUC by several hundredths.
KEPT_TOGETHER = 0.95  # A trap of rows is caught if so many of the repeated rows are with their first.
# A forest learns single rows by heart, so it gains the most from a trap.
SEARCH = {
    "models": {"extra_trees": {"trees": 30, "min_samples_leaf": 1}},
    "validation": "nested",
    "folds": 2,
    "missing_care": {"method": "threshold", "max_column_missing": 0.99, "max_row_missing": 1},
}


def visits(table, random):
    """One to four rows a patient. Half the numeric columns vary between them, by a third of their spread."""
    person = np.repeat(np.arange(len(table)), random.integers(1, 5, len(table)))
    rows = table.iloc[person].reset_index(drop=True)
    measures = [name for name in table.drop(columns="target").select_dtypes("number") if table[name].nunique() > 5]
    for name in random.permutation(measures)[: (len(measures) + 1) // 2]:
        known = np.unique(table[name].dropna())
        moved = rows[name] + random.normal(0, table[name].std() / 3, len(rows))
        rows[name] = np.where(moved.isna(), np.nan, known[np.searchsorted(known, moved).clip(max=len(known) - 1)])
    return rows.copy(), person


def numbered_visits(table, random):
    rows, person = visits(table, random)
    return rows.assign(**{PLANTED: random.choice(90_000, len(table), replace=False)[person]}), person


def oversampled(table, random):
    """The rarest class is drawn again until it is as large as the rest, and at least doubled."""
    rare = np.flatnonzero(table.target == table.target.value_counts().idxmin())
    person = np.append(np.arange(len(table)), random.choice(rare, max(len(rare), len(table) - 2 * len(rare))))
    return table.iloc[person], person


def entered_twice(table, random):
    person = np.append(np.arange(len(table)), random.choice(len(table), len(table) // 5, replace=False))
    return table.iloc[person], person


def follow_up_time(table, random):
    """Days to the event, which is the rarest class, or to the study's close."""
    event = table.target == table.target.value_counts().idxmin()
    closing = random.uniform(400, 2500, len(table))
    return table.assign(**{PLANTED: np.ceil(np.where(event, closing * random.beta(1, 2, len(table)), closing))})


def copied_outcome(table, random):
    """The outcome under other codes, with a twentieth of its cells drawn at random."""
    codes = pd.factorize(table.target)[0]
    noisy = np.where(random.random(len(table)) < 0.05, random.permutation(codes), codes)
    return table.assign(**{PLANTED: [f"k{code}" for code in noisy]})


ROW_TRAPS = {
    "Repeated patients": numbered_visits,
    "Repeated patients, with no identifier": visits,
    "An oversampled class": oversampled,
    "A fifth of the rows entered twice": entered_twice,
}
COLUMN_TRAPS = {"A follow-up time": follow_up_time, "A copied outcome": copied_outcome}


def load(table, **settings):
    return load_study(make_study(None, {"target": "target", **settings}), table.reset_index(drop=True))


def auc_with(study, dataset, patients):
    rows = replace(dataset.rows, patients=pd.factorize(patients)[0])
    aucs = []
    for seed in range(SPLIT_SEEDS):
        splits = make_splits(rows, study.changed(seed=seed), "nested")
        split_anew = replace(dataset, cohort=replace(dataset.cohort, rows=rows), splits=splits)
        aucs.append(of_shipped_model(fit_here(study, split_anew)).scores()["auc"])
    return np.mean(aucs)


def try_rows(table, trap, seed):
    """Whether it was caught, and the inflation with caretune's split and with a split by rows."""
    random = np.random.default_rng(seed)
    rows, person = ROW_TRAPS[trap](table.sample(min(len(table), MOST_PATIENTS), random_state=seed), random)
    order = random.permutation(len(rows))
    rows, person = rows.iloc[order], person[order]
    study, dataset = load(rows, seed=seed, rows="all", not_leaks="all", **SEARCH)
    found = pd.Series(dataset.rows.patients)
    is_repeat = pd.Series(person).duplicated()
    caught = (found == found.groupby(person).transform("first"))[is_repeat].mean() >= KEPT_TOGETHER
    true_auc = auc_with(study, dataset, person)
    is_exact = (pd.factorize(person)[0] == pd.factorize(found)[0]).all()
    inflation = 0.0 if is_exact else auc_with(study, dataset, found) - true_auc
    return bool(caught), inflation, auc_with(study, dataset, np.arange(len(rows))) - true_auc


def is_asked_about(table, column):
    return column in [leak.column for leak in load(table)[1].screen.leaks]


def try_column(table, trap, seed):
    return is_asked_about(COLUMN_TRAPS[trap](table, np.random.default_rng(seed)), PLANTED)


def has_a_false_alarm(table):
    """A question, or a column or look-alike rows that were taken for patients."""
    dataset = load(table)[1]
    found_patients = any("were identified" in each.text or "were taken" in each.text for each in dataset.decisions)
    return found_patients or bool(questions_of(dataset.cohort, dataset.screen))


def counted(by_name):
    """How many are true, and which are of the rarer kind."""
    count = sum(by_name.values())
    rarer = [name for name, value in by_name.items() if value == (count < len(by_name) / 2)]
    return f"{count} of {len(by_name)}", ", ".join(rarer)


def planted_rows(args, pool, tables):
    for trap in ROW_TRAPS:
        work = [(table, trap, seed) for table in tables for seed in range(args.seeds)]
        caught, ours, naive = np.transpose(remembered(args, trap, lambda work=work: pool.starmap(try_rows, work, 1)))
        inflations = [f"{each.mean():.3f} ({each.max():.3f})" for each in (ours, naive)]
        yield [trap, f"{caught.sum():.0f} of {len(work)}", *inflations]
    for trap in COLUMN_TRAPS:
        caught = pool.starmap(try_column, [(table, trap, seed) for table in tables for seed in range(args.seeds)])
        yield [trap, f"{sum(caught)} of {len(caught)}", "", ""]


def unplanted_rows(title, clean, followed):
    yield [
        f"{title}: clean tables with a false alarm",
        *counted({name: has_a_false_alarm(t) for name, t in clean.items()}),
    ]
    for how, name_of in (("under their own names", lambda time: time), ("under a meaningless name", lambda _: PLANTED)):
        asked = {
            name: is_asked_about(table.rename(columns={time: name_of(time)}), name_of(time))
            for name, (table, time) in followed.items()
        }
        yield [f"{title}: real follow-up times caught {how}", *counted(asked)]


def main():
    args = arguments(__doc__, seeds=2)
    tasks = {path.stem: pd.read_csv(path).copy() for path in sorted(args.tasks.glob("*.csv"))}
    followed = {
        path.stem: (pd.read_csv(path).rename(columns={"event": "target"}), "duration")
        for path in sorted(args.tasks.parent.glob("survival/*.csv"))
    }
    unplanted = [*unplanted_rows("Ours", tasks, followed), *unplanted_rows("Unseen", clean_tables(), followed_tables())]
    print_table(["Tables", "Count", "Exceptions"], unplanted)
    with multiprocessing.get_context("spawn").Pool(CORES, one_core) as pool:
        rows = list(planted_rows(args, pool, tasks.values()))
    print_table(["Trap", "Caught", "AUC inflation: mean (most)", "Split by rows"], rows)


if __name__ == "__main__":
    main()
