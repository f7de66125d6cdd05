"""Several classifiers as experts who answer with probabilities, beside the people of music."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pgdefer import DeferralClassifier

from .harness import Run, table
from .suite import real

_MODELS = {
    "logistic": make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=500)),
    "forest": RandomForestClassifier(60, random_state=0),
    "bayes": GaussianNB(),
}


def measure(run: Run) -> dict[str, Any]:
    if run.data is None:
        return {}
    music, found = real(run.data, "music", features="feature*"), dict[str, list[Any]]()
    assert music.features is not None
    assert music.labels is not None
    features, y = music.features.to_numpy(), music.labels
    people = pd.DataFrame(music.votes.to_matrix()).add_prefix("person ")
    for training, test in StratifiedKFold(5, shuffle=True, random_state=0).split(features, y):
        soft, hard = {}, pd.DataFrame(index=people.index)
        for name, model in _MODELS.items():
            said = np.empty((y.size, len(music.classes)))
            seen = features[training], y[training]
            said[training] = cross_val_predict(model, *seen, method="predict_proba")
            said[test] = model.fit(*seen).predict_proba(features[test])
            soft[name], hard[name] = pd.DataFrame(said).add_prefix(f"{name}_"), said.argmax(axis=1)
            found.setdefault(f"{name} alone", []).append(_scored(said[test], y[test]))
        models = pd.concat(soft.values(), axis=1)
        for name, x in {
            "the three, rounded": hard,
            "the three": models,
            "the people": people,
            "the people and the three, rounded": people.join(hard),
            "the people and the three": people.join(models),
        }.items():
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                fitted = DeferralClassifier().fit(x.iloc[training], y[training])
            found.setdefault(name, []).append(_scored(fitted.predict_proba(x.iloc[test]), y[test]))
    means = {name: np.mean(folds, axis=0).tolist() for name, folds in found.items()}
    rows = [[name, *(f"{value:.3f}" for value in own)] for name, own in means.items()]
    table("Classifiers as experts on music", ["", "accuracy", "stated confidence"], rows)
    return means


def _scored(probabilities: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    return np.mean(probabilities.argmax(axis=1) == labels), probabilities.max(axis=1).mean()
