"""Made-up patients who are followed over time."""

import numpy as np
import pandas as pd


def scored_cohort(*, competing, tied, rows=150):
    """Times, statuses and risks. They come from arithmetic alone, so that they are the same under any numpy."""
    row = np.arange(1, rows + 1)
    risk, chance, censoring, other = ((row * np.sqrt(prime)) % 1 for prime in (2, 3, 5, 7))
    risk = 0.05 + 0.8 * risk
    ends = np.column_stack(
        [1 + 14 * censoring, 7.5 * np.log(chance) / np.log(1 - risk), 30 * other + 99 * (not competing)]
    )
    table = pd.DataFrame({"time": ends.min(1), "status": ends.argmin(1), "risk": risk, "other": other})
    return table.assign(time=np.ceil(table.time), risk=table.risk.round(1).clip(0.05)) if tied else table


def true_risks(table, horizon, *, competing=False):
    """Each patient's risk of the event by the horizon, and that of a competing one."""
    rate, other = true_rates(table, competing=competing)
    any_ending = 1 - np.exp(-(rate + other) * (horizon / 1000) ** 1.3)
    return any_ending * rate / (rate + other), any_ending * other / (rate + other)


def true_rates(table, *, competing):
    age = (table.age.to_numpy() - 60) / 12
    rate = 0.5 * np.exp(
        0.5 * age + 0.6 * (table.ward == "C").to_numpy() + 0.5 * np.log(table.crp.fillna(20) / 20).to_numpy()
    )
    return rate, competing * 0.25 * np.exp(0.7 * age)


def followed_patients(rows=400, seed=0, *, competing=False):
    """Weibull times in days. Without competing events, about 60% of the patients are censored."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({
        "age": random.normal(60, 12, rows).round(),
        "crp": np.where(random.random(rows) < 0.3, np.nan, random.lognormal(3, 1, rows).round(2)),
        "ward": random.choice(list("ABC"), rows),
        "weight": random.normal(75, 12, rows).round(1),
    })  # fmt: skip
    rate, other = true_rates(table, competing=competing)
    ends = 1000 * (random.exponential(size=rows) / (rate + other)) ** (1 / 1.3)
    cause = np.where(random.random(rows) < rate / (rate + other), 1, 2)
    last_seen = random.uniform(0, 1650, rows)
    return table.assign(days=np.ceil(np.minimum(ends, last_seen)), outcome=np.where(ends <= last_seen, cause, 0))


FOLLOWED = {"duration": "days", "horizon": 730}


def measured_patients(rows=400, seed=0, *, skewed=False):
    table = followed_patients(rows, seed).drop(columns=["days", "outcome"])
    noise = np.random.default_rng([seed, 1]).normal(size=rows)
    level = np.log(true_rates(table, competing=False)[0]) + 0.6 * noise
    return table.assign(outcome=(10 * np.exp(level) if skewed else 120 + 15 * level).round(2))
