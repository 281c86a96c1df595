"""accuracy_peers.py PEER FOLDER: fits train.csv there, and writes probabilities.json for test.csv."""

import json
import sys
from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def autogluon(train, test, folder):
    from autogluon.tabular import TabularPredictor

    predictor = TabularPredictor("target", eval_metric="log_loss", path=str(folder / "autogluon"), verbosity=0)
    in_process = {"fold_fitting_strategy": "sequential_local"}
    predictor.fit(train, num_bag_folds=5, time_limit=60, num_cpus=1, ag_args_ensemble=in_process)
    return predictor.predict_proba(test)[sorted(train.target.unique())].to_numpy()


def scikit_learn(name, train, test):
    x = train.drop(columns="target").dropna(axis=1, how="all")
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_exclude="number")
    filled = SimpleImputer(strategy="median", add_indicator=True), StandardScaler()
    steps = {
        "extra_trees": (*filled, ExtraTreesClassifier(500, random_state=0)),
        "logistic": (*filled, LogisticRegressionCV(scoring="neg_log_loss", max_iter=500)),
        "boosting": (HistGradientBoostingClassifier(random_state=0),),
    }[name]
    model = make_pipeline(make_column_transformer(one_hot, remainder="passthrough"), *steps)
    return model.fit(x, train.target).predict_proba(test[x.columns])


if __name__ == "__main__":
    name, folder = sys.argv[1], Path(sys.argv[2])
    train, test = (pd.read_csv(folder / f"{part}.csv", low_memory=False) for part in ("train", "test"))
    test = test.astype(dict.fromkeys(train.select_dtypes(exclude="number").columns, object))
    numbers = train.select_dtypes("number").columns
    test[numbers] = test[numbers].apply(pd.to_numeric, errors="coerce")
    p = autogluon(train, test, folder) if name == "autogluon" else scikit_learn(name, train, test)
    (folder / "probabilities.json").write_text(json.dumps(p.tolist()))
