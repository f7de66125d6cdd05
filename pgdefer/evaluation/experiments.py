"""The poster's two experiments: the crowd study, and 20 simulated experts on real tweets."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from sklearn.feature_selection import chi2

from .. import neural, simulate
from ..committees import Committee
from ..committees.deferrer import Deferrer
from ..core import checks
from ..core.checks import Floats, Indices
from ..core.groups import encode
from ..core.problem import Problem
from ..joint import fit_joint
from ..joint.linear import leading_directions
from ..model.cases import Cases
from ..model.fitting import weigh
from ..model.preparation import Prepared, prepare
from ..model.routing import Limits
from ..model.settings import BY_GROUP, Settings
from ..operations.replay import replay
from . import baselines
from .cross_validation import splits
from .scoreboard import Scoreboard

# Mean and standard deviation of accuracy: overall, non-AAE, AAE.
POSTER = {
    "classifier only": [(0.78, 0.02), (0.76, 0.05), (0.80, 0.04)],
    "joint": [(0.85, 0.03), (0.87, 0.04), (0.83, 0.03)],
    "joint, balanced": [(0.84, 0.03), (0.87, 0.03), (0.81, 0.04)],
    "joint, minimax": [(0.85, 0.02), (0.87, 0.02), (0.83, 0.02)],
}
_FAIRNESS = {"": None, ", balanced": "balanced", ", minimax": "minimax"}
_JOINT_FEATURES = 2000
# In place of mean GloVe vectors: their width, the length of the part that varies between posts,
# and that of the part that all posts share.
_EMBEDDING, _VARYING_LENGTH, _SHARED_LENGTH = 100, 3.0, 3.1
_NOTEBOOK_DROPOUT = 0.2
_CLASSES = np.arange(2)
_SIZES = (1, 2, 3, 5)
_QUESTIONS, _ROUNDS = (0.1, 0.25, 0.5, 1), 4
_COSTS = (0.0, 0.003, 0.01, 0.03, 0.1, 0.3)
_DROPOUTS = (0.0, 0.2, 0.5, 0.8)
_ABSENT = 0.8


def describe_crowd(cases: Cases) -> dict[str, Any]:
    """Majority vote's accuracy, and how many raters are better on each dialect."""
    case, expert, vote = cases.votes.triples()
    cell, size = 2 * expert + _dialects(cases)[case], 2 * len(cases.experts)
    right, seen = (
        np.bincount(cell, vote == cases.labels[case], size),
        np.bincount(cell, minlength=size),
    )
    other, aae = (right / np.maximum(seen, 1)).reshape(-1, 2).T
    return {
        "majority_accuracy": float(np.mean(baselines.majority(cases.votes) == cases.labels)),
        "better_on_non_aae": int(np.sum(other > aae)),
        "better_on_aae": int(np.sum(aae > other)),
    }


def crowd_study(
    cases: Cases, n_repeats: int, seed: int, on_fold: Callable[[], Any]
) -> dict[str, Any]:
    board = Scoreboard(cases)
    for fold, (training_rows, rows) in enumerate(splits(cases, 5, n_repeats, seed)):
        # The networks' start matters, so each fold has its own.
        settings = Settings(featurize=True, seed=seed + fold)
        prepared = prepare(cases.take(training_rows), _CLASSES, settings)
        _score_methods(board, prepared, settings, cases.take(rows), rows)
        on_fold()
    methods = {name: board.summary(name) for name in board.methods}
    return {"counts": describe_crowd(cases), "methods": methods, "poster": POSTER}


def simulated_study(
    cases: Cases, n_seeds: int, first_seed: int, on_seed: Callable[[], Any]
) -> dict[str, Any]:
    """Each seed draws 20 new experts, and holds out a new fifth of the posts."""
    board, dialects, asked = Scoreboard(cases), _dialects(cases), defaultdict(list)
    for seed in range(first_seed, first_seed + checks.as_count(n_seeds, "seeds", 1)):
        for key, rows, decisions, x in _simulated_decisions(cases, dialects, board, seed):
            board.add(key, rows, decisions)
            asked[key].append(x)
        on_seed()
    methods = {name: board.summary(name) for name in board.methods if isinstance(name, str)}
    curves: dict[str, Any] = defaultdict(lambda: defaultdict(list))
    for key in (key for key in board.methods if isinstance(key, tuple)):
        (curve, name, setting), summary = key, board.summary(key)
        point = {"setting": setting, "x": float(np.mean(asked[key]))}
        curves[curve][name].append(point | {"accuracy": summary["accuracy"]})
        if curve == "committee size" and setting in (0.5, 1):
            methods[f"{setting:g} question a post: {name}"] = summary
    return {"methods": methods, "curves": curves}


def _simulated_decisions(
    cases: Cases, dialects: Indices, board: Scoreboard, seed: int
) -> Iterator[tuple[tuple[str, str, float], Indices, Indices, float]]:
    """For one panel, each (curve, method, setting), the test rows, its decisions and its x."""
    rng, settings = np.random.default_rng(seed), Settings(featurize=True, seed=seed)
    panel = simulate.biased_panel(
        len(cases), labels=cases.labels, groups=dialects, difficulty=0, rng=rng
    )
    staffed = replace(cases, votes=panel.votes, experts=list(map(str, range(20))))
    training_rows, rows = next(splits(staffed, 5, 1, seed))
    training, test = staffed.take(training_rows), staffed.take(rows)
    gated = prepare(training, _CLASSES, replace(settings, gate=BY_GROUP))
    plain = replace(gated, learners=replace(gated.learners, gate=None), gate=None)
    _score_methods(board, plain, settings, test, rows, _NOTEBOOK_DROPOUT)
    board.add("best single expert", rows, baselines.best_expert(training, test.votes))

    for name, prepared in ("pgdefer", plain), ("pgdefer, gate", gated):
        model = weigh(prepared, settings).model
        read = model.read(test)
        for questions in _QUESTIONS:
            heard = replay(model, read, Limits(total=int(questions * len(test)), rounds=_ROUNDS))
            x = heard.votes.per_case.mean()
            yield ("committee size", name, questions), rows, model.decide(heard)[0], x
    model, read = weigh(plain, settings).model, plain.learners.read(test, _CLASSES)
    favours = (panel.accuracy == panel.accuracy.max(axis=0))[dialects[rows]]
    for size, (name, preferred) in product(_SIZES, [("random", None), ("group-matched", favours)]):
        drawn = replace(read, votes=baselines.drawn(test.votes, size, rng, preferred))
        yield ("committee size", name, size), rows, model.decide(drawn)[0], size

    for cost in _COSTS:
        model = weigh(plain, replace(settings, costs=cost)).model
        weighted = model.scorer.weights[..., :-1].any(axis=(0, 1))
        yield ("cost", "pgdefer", cost), rows, model.decide(read)[0], weighted.sum()
    some = Committee.of(rng.random(test.votes.shape) >= _ABSENT, 20).restrict(test.votes)
    for rate in _DROPOUTS:
        model = weigh(plain, replace(settings, dropout=rate)).model
        for name, votes in ("all present at test", test.votes), (f"{_ABSENT:.0%} absent", some):
            yield ("dropout", name, rate), rows, model.decide(replace(read, votes=votes))[0], rate


def _dialects(cases: Cases) -> Indices:
    codes, names = encode(cases.groups, len(cases))
    if names != ["0", "1"]:
        raise ValueError(f"the dialect column must hold 0 and 1 (AAE), not {names[:3]}")
    return codes


def _embedded(features: Any, new: Any, seed: int) -> tuple[Floats, Floats, Floats]:
    """The training and the new posts along the n-grams' leading directions, and what they share.

    The notebook's deferrer starts near 1/2 and has 100 steps to fall to about 0.28. It gets there
    only if its inputs share a constant, as mean GloVe vectors do, so they must not be centred on 0.
    """
    basis = leading_directions(features, _EMBEDDING, seed)
    dense, new = features @ basis, new @ basis
    mean, spread = dense.mean(axis=0), np.linalg.norm(dense.std(axis=0)) / _VARYING_LENGTH
    shared = np.full(mean.size, _SHARED_LENGTH / np.sqrt(mean.size))
    return (dense - mean) / spread + shared, (new - mean) / spread + shared, shared


def _by_the_notebook(
    training: Cases, test: Cases, features: Any, new: Any, dropout: float, seed: int
) -> Iterator[tuple[str, np.ndarray]]:
    """The authors' recipe, its fair variants, and two controls."""
    dense, new, shared = _embedded(features, new, seed)
    runs = [(suffix, fairness, dense, new) for suffix, fairness in _FAIRNESS.items()]
    runs += [
        (", no text", None, np.tile(shared, (len(dense), 1)), np.tile(shared, (len(new), 1))),
        (", centred", None, dense - shared, new - shared),
    ]
    for suffix, fairness, seen, unseen in runs:
        model = neural.fit_notebook(
            training.votes,
            training.labels,
            seen,
            dropout=dropout,
            fairness=fairness,
            sensitive_features=training.groups,
            rng=seed,
        )
        if not suffix:
            yield "classifier only (notebook)", model.classifiers[0].probabilities(unseen) > 0.5
        yield f"joint{suffix} (notebook)", model.decisions(test.votes, unseen)


def _score_methods(
    board: Scoreboard,
    prepared: Prepared,
    settings: Settings,
    test: Cases,
    rows: Indices,
    dropout: float = 0.0,
) -> None:
    """The poster's methods in both codings, and then the default model and its fair variants."""
    training, featurizer = prepared.cases, prepared.learners.featurizer
    read = prepared.learners.read(test, _CLASSES)
    assert read.classifier is not None
    assert featurizer is not None
    board.add("classifier only", rows, read.classifier.argmax(axis=1))
    features, new = (featurizer.transform(len(part), part.grams, None) for part in (training, test))
    telling = np.argsort(-np.nan_to_num(chi2(features, training.labels)[0]))[:_JOINT_FEATURES]
    if neural.has_torch():
        for name, decided in _by_the_notebook(
            training, test, features, new, dropout, settings.seed
        ):
            board.add(name, rows, decided)
    features, new = features[:, telling], new[:, telling]
    for coding in "paper", "signed":
        for suffix, fairness in _FAIRNESS.items():
            found = fit_joint(
                Problem(training.votes, training.labels, coding=coding),
                features,
                max_iter=150,
                classifier_ridge=0.1 / len(training),
                fairness=fairness,
                sensitive_features=training.groups,
            )
            assert found.classifier is not None
            scores = Deferrer.of(found.problem, found.result).scores(
                test.votes, found.classifier.probabilities(new)
            )
            board.add(f"joint{suffix} ({coding})", rows, scores > 0)
    for suffix, fairness in _FAIRNESS.items():
        model = weigh(prepared, replace(settings, fairness=fairness)).model
        board.add(f"pgdefer{suffix}", rows, model.decide(read)[0])
