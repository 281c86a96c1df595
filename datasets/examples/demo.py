"""The demo's table."""

from __future__ import annotations

import numpy as np
import pandas as pd

ABOUT = (
    "The demo uses scikit-learn's copy of the Wisconsin breast cancer data (Wolberg, Mangasarian, Street and "
    "Street; CC BY 4.0). The original is complete: we blank 5% to 70% of each column by a seeded rule."
)


def demo_table() -> pd.DataFrame:
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer(as_frame=True)
    random = np.random.default_rng(0)
    shares = random.permutation(np.linspace(0.05, 0.7, data.data.shape[1]))
    table = data.data.mask(random.random(data.data.shape) < shares).assign(diagnosis=data.target_names[data.target])
    table.attrs["name"] = "demo"
    return table
