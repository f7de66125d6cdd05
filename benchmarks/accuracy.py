"""Accuracy on the real crowds beside peers, and what committees, gates and dropout achieve."""

import warnings
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegressionCV

import pgdefer
from pgdefer.committees import Committee, ask_in_turn, best_committee, fit_budget
from pgdefer.evaluation import baselines
from pgdefer.evaluation.cross_validation import splits
from pgdefer.learning.builtin import prepare
from pgdefer.learning.model import Cases
from pgdefer.learning.weighing import Policy

from .harness import Run, table
from .suite import CROWDS, real


def measure(run: Run) -> dict[str, Any]:
    report: dict[str, Any] = {"specialists": _specialists(run)}
    if run.data is None:
        print("\nThe real crowds are skipped: name their folder with --data.")
        return report
    repeats = 5 if run.full else 1
    crowds = {name: _crowd(Cases.of(real(run.data, name)), repeats) for name in CROWDS}
    means = crowds["mean"] = pd.DataFrame(crowds).mean(axis=1).to_dict()
    rows = [[name, *(f"{a:.4f}" for a in found.values())] for name, found in crowds.items()]
    table(f"Accuracy from votes alone, {repeats} x 5 folds", ["crowd", *means], rows)
    if run.full:
        run.target("mean accuracy is at least each peer's", means["pgdefer"] >= max(means.values()))
    return report | {"crowds": crowds, "mturk": _asking_and_absence(run.data, repeats)}


def _dawid_skene_on_gold(training: Cases, votes: pgdefer.Votes) -> np.ndarray:
    """Each expert's confusion matrix is counted on the training labels, with add-one smoothing."""
    counts = np.ones((votes.shape[1], 2, 2))
    case, expert, vote = training.votes.triples()
    np.add.at(counts, (expert, training.labels[case], vote.astype(int)), 1)
    log_rates = np.log(counts / counts.sum(axis=2, keepdims=True))
    case, expert, vote = votes.triples()
    evidence = (log_rates[:, 1] - log_rates[:, 0])[expert, vote.astype(int)]
    share = training.labels.mean()
    return np.bincount(case, evidence, len(votes)) + np.log(share / (1 - share)) > 0


def _crowd(cases: Cases, repeats: int) -> dict[str, float]:
    case, expert, vote = cases.votes.triples()
    coded = sparse.csr_matrix((2 * vote - 1, (case, expert)), cases.votes.shape)
    unsupervised = {"majority": baselines.majority(cases.votes)}
    if find_spec("crowdkit"):
        from crowdkit.aggregation import DawidSkene

        long = pd.DataFrame({"task": case, "worker": expert, "label": vote.astype(int)})
        unsupervised["Dawid-Skene"] = DawidSkene().fit_predict(long).sort_index().to_numpy()
    right = defaultdict(list)
    for training_rows, rows in splits(cases, 5, repeats, seed=0):
        training, votes = cases.take(training_rows), cases.votes.take(rows)
        with warnings.catch_warnings(action="ignore"):
            regression = LogisticRegressionCV().fit(coded[training_rows], training.labels)
        decisions = {
            "pgdefer": pgdefer.DeferralClassifier()
            .fit(training.votes, training.labels)
            .predict(votes),
            **{name: decided[rows] for name, decided in unsupervised.items()},
            "Dawid-Skene on gold": _dawid_skene_on_gold(training, votes),
            "LogisticRegressionCV": regression.predict(coded[rows]),
        }
        for name, decided in decisions.items():
            right[name].extend(decided == cases.labels[rows])
    return {name: float(np.mean(hits)) for name, hits in right.items()}


def _asking_and_absence(folder: Path, repeats: int) -> dict[str, Any]:
    cases, rng = Cases.of(real(folder, "mturk", text="Tweet")), np.random.default_rng(0)
    found = defaultdict(list)
    for training_rows, rows in splits(cases, 5, repeats, seed=0):
        prepared, test = prepare(cases.take(training_rows)), cases.take(rows)
        own, _ = prepared.learners.apply(test)
        problem = pgdefer.Problem(prepared.cases.votes, prepared.cases.labels, prepared.classifier)
        shared = pgdefer.pooled_prior(problem)
        problem = problem.replace(ridge=0.1, prior=shared)
        deferrer = pgdefer.Deferrer.of(problem, pgdefer.solve(problem))
        found["ask everyone"].append(
            (
                np.mean((deferrer.scores(test.votes, own) > 0) == test.labels),
                test.votes.per_case.mean(),
            )
        )
        for confidence in None, 0.95, 0.9:
            turn = ask_in_turn(deferrer, test.votes, own, confidence=confidence)
            name = (
                f"ask in turn, to confidence {confidence}" if confidence else "ask in turn, exactly"
            )
            found[name].append((np.mean(turn.decisions == test.labels), turn.asked.sizes.mean()))
        weighings = {rate: prepared.weigh(Policy(dropout=rate)) for rate in (0, 0.2, 0.5)}
        pairs = Committee.of(test.votes, len(test.experts))
        for absent in 0, 0.5, 0.8:
            votes = pairs.subset(rng.random(pairs.case.size) >= absent).restrict(test.votes)
            for rate, weighing in weighings.items():
                hits = (weighing.probabilities(votes, own, None) > 0.5) == test.labels
                found[f"{absent:.0%} absent, dropout {rate}"].append(
                    (hits.mean(), votes.per_case.mean())
                )
    means = {name: np.mean(folds, axis=0).tolist() for name, folds in found.items()}
    table(
        "The crowd study with its text",
        ["rule", "accuracy", "votes per post"],
        [[name, f"{a:.3f}", f"{v:.1f}"] for name, (a, v) in means.items()],
    )
    return means


def _specialists(run: Run) -> dict[str, Any]:
    """The learnt gate with a committee of one, against the oracle that knows the regions."""
    found, held_out = {}, 10_000
    for k, d, n in (4, 2, 4000), (3, 10, 3000), (8, 2, 8000):
        accuracies = []
        for seed in range(10 if run.full else 2):
            panel = pgdefer.simulate.specialists(n + held_out, k, n_features=d, rng=seed)
            assert panel.features is not None
            learnt = pgdefer.joint.fit_gate(
                pgdefer.Problem(panel.votes[:n], panel.labels[:n]), panel.features[:n]
            )
            assert learnt.gate is not None
            deferrer, _ = fit_budget(learnt.problem, 1)
            membership, votes, labels = (
                learnt.gate.memberships(panel.features[n:]),
                panel.votes[n:],
                panel.labels[n:],
            )
            asked = best_committee(deferrer, 1, held_out, membership).restrict(votes)
            oracle = votes.to_matrix()[np.arange(held_out), panel.groups[n:]]
            accuracies.append(
                [
                    np.mean((deferrer.scores(asked, None, membership) > 0) == labels),
                    np.mean(oracle == labels),
                ]
            )
        found[f"{k} regions, {d} features, {n:,} cases"] = np.mean(accuracies, axis=0).tolist()
    table(
        "Specialists, one asked per case",
        ["panel", "learnt gate", "oracle"],
        [[name, *(f"{a:.4f}" for a in pair)] for name, pair in found.items()],
    )
    return found
