"""Other learners, each as a function from training and test rows to class probabilities."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

import bmfi

Peer = Callable[[pd.DataFrame, np.ndarray, pd.DataFrame], np.ndarray]


def frame(data: bmfi.Dataset) -> pd.DataFrame:
    columns = {
        f"x{j}": pd.Categorical.from_codes(c.values, range(len(c.labels)))
        if c.kind == "nominal"
        else c.values
        for j, c in enumerate(data.features)
        if not c.missing.all()
    }
    return pd.DataFrame(columns)


def lightgbm(train: pd.DataFrame, y: np.ndarray, test: pd.DataFrame) -> np.ndarray:
    from lightgbm import LGBMClassifier

    return LGBMClassifier(verbose=-1, n_jobs=1).fit(train, y).predict_proba(test)


def lightgbm_tuned(train: pd.DataFrame, y: np.ndarray, test: pd.DataFrame) -> np.ndarray:
    """Small trees and a low rate, with the rounds chosen by 3-fold inner cross-validation."""
    import lightgbm as lgb

    classes = y.max() + 1
    options = (
        {"objective": "binary"}
        if classes == 2
        else {"objective": "multiclass", "num_class": classes}
    )
    options |= {"learning_rate": 0.05, "num_leaves": 15, "min_data_in_leaf": 10, "lambda_l2": 1}
    options |= {"feature_fraction": 0.6, "verbose": -1, "num_threads": 1, "seed": 1}
    stop = [lgb.early_stopping(30, verbose=False)]
    curve = lgb.cv(options, lgb.Dataset(train, y), 2000, nfold=3, callbacks=stop)
    p = lgb.train(options, lgb.Dataset(train, y), len(next(iter(curve.values())))).predict(test)
    return np.column_stack([1 - p, p]) if classes == 2 else p


def ebm(train: pd.DataFrame, y: np.ndarray, test: pd.DataFrame) -> np.ndarray:
    """No pair terms, so it is the same kind of model as bmfi's."""
    from interpret.glassbox import ExplainableBoostingClassifier

    model = ExplainableBoostingClassifier(interactions=0, outer_bags=2, n_jobs=1)
    return model.fit(train, y).predict_proba(test)


def _encoded(model: object) -> Peer:
    def peer(train: pd.DataFrame, y: np.ndarray, test: pd.DataFrame) -> np.ndarray:
        from sklearn.impute import SimpleImputer
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        pipeline = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), model)
        return pipeline.fit(pd.get_dummies(train), y).predict_proba(pd.get_dummies(test))

    return peer


def forest(train: pd.DataFrame, y: np.ndarray, test: pd.DataFrame) -> np.ndarray:
    from sklearn.ensemble import RandomForestClassifier

    return _encoded(RandomForestClassifier(random_state=1))(train, y, test)


def logistic(train: pd.DataFrame, y: np.ndarray, test: pd.DataFrame) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression

    return _encoded(LogisticRegression(max_iter=2000))(train, y, test)


PEERS: dict[str, Peer] = {
    peer.__name__.replace("_", "-"): peer
    for peer in (lightgbm_tuned, ebm, forest, lightgbm, logistic)
}


def decisions(
    peer: Peer, data: bmfi.Dataset, matrix: bmfi.BenefitMatrix, folds: np.ndarray
) -> np.ndarray:
    """Cross-validated actions: the highest expected benefit under the peer's probabilities."""
    rows, probabilities = frame(data), np.zeros((len(data), len(data.classes)))
    for fold in np.unique(folds):
        held = folds == fold
        present, y = np.unique(data.y[~held], return_inverse=True)
        with warnings.catch_warnings(action="ignore"):
            probabilities[np.ix_(held, present)] = peer(rows[~held], y, rows[held])
    return matrix.expected(probabilities, data.table).argmax(axis=1)
