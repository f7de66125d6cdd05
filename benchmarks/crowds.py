"""Accuracy on the real crowds with all, little or no gold, beside crowd-kit and cleanlab."""

import warnings
from collections import defaultdict
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax

from pgdefer.core.checks import Floats, Indices
from pgdefer.evaluation import baselines
from pgdefer.evaluation.cross_validation import splits
from pgdefer.model.cases import NO_GOLD, Cases
from pgdefer.model.fitting import fit_model
from pgdefer.model.preparation import prepare
from pgdefer.model.responses import Responses
from pgdefer.model.settings import Settings

from .harness import Run, table
from .suite import real

MANY, TWO = ("dog", "music", "web", "adult"), ("rte", "product", "bluebirds", "mturk")
ALL = (*MANY, *TWO, "compas", "xray", "llmjudge", "brainbench", "medtreat")
_UNITS = {"llmjudge": "query", "brainbench": "abstract"}
FOUR = ("bluebirds", "rte", "product", "compas")
WITH_CLASSIFIER: dict[str, dict[str, Any]] = {
    "mturk": {"text": "Tweet"},
    "music": {"features": "feature*"},
    "cifar10h": {"classifier_column": "p_*"},
}
_WITH_PROBABILITIES = WITH_CLASSIFIER | {"brainbench": {"vote": "probability"}}
LITTLE_GOLD, DISPUTED_SHARE = 30, 0.15


def measure(run: Run) -> dict[str, Any]:
    if run.data is None:
        print("\nThe real crowds are skipped: name their folder with --data.")
        return {}
    repeats = 5 if run.full else 1
    alone = {name: from_votes(crowd(run.data, name), repeats) for name in ALL}
    frame = pd.DataFrame(alone)
    for title, names in ("many classes", MANY), ("two classes", TWO), ("four crowds", FOUR):
        frame[title] = frame[list(names)].mean(axis=1)
    show(f"Accuracy from votes alone, {repeats} x 5 folds", frame)
    both = pd.DataFrame({n: with_classifier(run.data, n, repeats) for n in _WITH_PROBABILITIES})
    show("With a classifier, or with the experts' probabilities", both)
    if run.full:
        _targets(run, frame, both)
    return {"votes alone": frame.to_dict(), "with a classifier": both.to_dict()}


def crowd(folder: Path, name: str, **options: Any) -> Cases:
    return Cases.of(real(folder, name, keep_together=_UNITS.get(name), **options))


def show(title: str, frame: pd.DataFrame) -> None:
    rows = [[name, *(f"{value:.4f}" for value in row)] for name, row in frame.iterrows()]
    table(title, ["", *frame.columns], rows)


def _targets(run: Run, frame: pd.DataFrame, both: pd.DataFrame) -> None:
    many, two = frame["many classes"], frame["two classes"]
    crowd_kit = many.get("crowd-kit's Dawid-Skene", 0)
    for name, found, least in [
        ("many classes, all gold", many["all gold"], max(0.835, many["Dawid-Skene on gold"])),
        ("many classes, 30 gold", many["30 gold"], max(0.805, crowd_kit)),
        ("many classes, no gold", many["no gold"], max(0.805, crowd_kit)),
        ("two classes, 30 gold", two["30 gold"], 0.915),
        ("two classes, no gold", two["no gold"], 0.915),
        ("cifar10h", both["cifar10h"]["all gold"], 0.988),
    ]:
        run.target(f"{name}: {found:.4f}, at least {least:.3f}", found >= least)
    for gold, most in ("no gold", 0.015), ("all gold", 0.01):
        behind = (frame.loc["majority"] - frame.loc[gold])[list(ALL)]
        run.target(
            f"{gold}: {behind.max():.3f} behind a majority on {behind.idxmax()}, at most {most}",
            behind.max() <= most,
        )
    lead = (frame.loc["disputed gold"] - frame.loc["majority on the rest"])[[*MANY, *TWO]]
    run.target(
        f"disputed gold less majority: {lead.mean():+.3f} in the mean, {lead.min():+.3f} at worst",
        lead.mean() > 0 and lead.min() >= -0.01,
    )


def fitted(training: Cases, test: Cases, seed: int = 0) -> Floats:
    classes = np.arange(training.n_classes)
    model = fit_model(training, classes, Settings(featurize=True, seed=seed)).model
    return model.class_probabilities(test)


def keeping_gold(cases: Cases, rows: Indices) -> Cases:
    labels = np.full(len(cases), NO_GOLD)
    labels[rows] = cases.labels[rows]
    return replace(cases, labels=labels)


def from_votes(cases: Cases, repeats: int, seed: int = 0, peers: bool = True) -> dict[str, float]:
    """Held-out accuracy. pgdefer never sees a test case's votes in training; the peers do."""
    found, rng = defaultdict(list), np.random.default_rng(seed)
    unsupervised = {"majority": baselines.majority(cases.votes)}
    if peers:
        unsupervised |= _peers(cases)
    for training_rows, rows in splits(cases, 5, repeats, seed):
        training, test = cases.take(training_rows), cases.take(rows)
        gold = np.flatnonzero(training.has_gold)
        for name, kept in [
            ("all gold", gold),
            (f"{LITTLE_GOLD} gold", rng.choice(gold, LITTLE_GOLD, replace=False)),
            ("no gold", gold[:0]),
        ]:
            probabilities = fitted(keeping_gold(training, kept), test)
            found[name].extend(probabilities.argmax(axis=1) == test.labels)
            found[f"  its confidence ({name})"].extend(probabilities.max(axis=1))
        found["three parameters, all gold"].extend(_calibrated(training, test) == test.labels)
        found["Dawid-Skene on gold"].extend(_dawid_skene_on_gold(training, test) == test.labels)
        for name, decided in unsupervised.items():
            found[name].extend(decided[rows] == test.labels)
    for _ in range(repeats):
        checked, rest = _most_disputed(cases, rng)
        decided = fitted(keeping_gold(cases, checked), cases.take(rest)).argmax(axis=1)
        found["disputed gold"].extend(decided == cases.labels[rest])
        found["majority on the rest"].extend((unsupervised["majority"] == cases.labels)[rest])
    return {name: float(np.mean(values)) for name, values in found.items()}


def with_classifier(folder: Path, name: str, repeats: int, seed: int = 0) -> dict[str, float]:
    cases, found = crowd(folder, name, **_WITH_PROBABILITIES[name]), defaultdict(list)
    rng = np.random.default_rng(seed)
    for training_rows, rows in splits(cases, 5, repeats, seed):
        training, test = cases.take(training_rows), cases.take(rows)
        for gold, kept in [
            ("all gold", np.arange(len(training))),
            (f"{LITTLE_GOLD} gold", rng.choice(len(training), LITTLE_GOLD, replace=False)),
            ("no gold", np.arange(0)),
        ]:
            probabilities = fitted(keeping_gold(training, kept), test)
            found[gold].extend(probabilities.argmax(axis=1) == test.labels)
            found[f"  its confidence ({gold})"].extend(probabilities.max(axis=1))
    if cases.classifier is not None and find_spec("cleanlab"):
        found["CROWDLAB, no gold"] = list(crowdlab(cases)() == cases.labels)
    return {name: float(np.mean(values)) for name, values in found.items()}


def _most_disputed(cases: Cases, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """Of the cases with gold, those with the least agreement, and the rest."""
    tallies, gold = baselines.tallies(cases.votes), rng.permutation(np.flatnonzero(cases.has_gold))
    agreement = tallies.max(axis=1) / np.maximum(tallies.sum(axis=1), 1)
    gold = gold[np.argsort(agreement[gold], kind="stable")]
    return gold[: int(DISPUTED_SHARE * gold.size)], gold[int(DISPUTED_SHARE * gold.size) :]


def _dawid_skene_on_gold(training: Cases, test: Cases) -> Indices:
    """Each expert's confusion table is counted on the gold, with add-one smoothing."""
    gold = 1.0 * (training.labels[:, None] == np.arange(training.n_classes))
    counts = 1 + training.votes.counts(gold)
    logs = np.log(counts / counts.sum(axis=1, keepdims=True))
    return np.argmax(test.votes.sums(evidence=logs) + np.log(gold.sum(axis=0) + 1), axis=1)


def _calibrated(training: Cases, test: Cases) -> Indices:
    """Our confusion matrices, with a x (their evidence) / votes^g + b x (log base rates)."""
    prepared = prepare(training, np.arange(training.n_classes), Settings())
    annotators, rows = prepared.consensus.annotators, np.flatnonzero(prepared.sample.gold)

    def logits(responses: Responses, evidence: Floats) -> Any:
        sums, votes = responses.total(evidence), np.maximum(responses.per_case, 1)[:, None]
        return lambda a, g, b: a * sums / votes**g + b * np.log(annotators.shares)

    gold = training.responses.take(rows)
    held_out = logits(gold, prepared.consensus.held_out_evidence(gold, prepared.folds[rows]))
    own = np.arange(rows.size), training.labels[rows]
    best = minimize(lambda x: -log_softmax(held_out(*x), axis=1)[own].sum(), [1, 0.2, 1]).x
    return logits(test.responses, annotators.evidence(test.responses))(*best).argmax(axis=1)


def _long(cases: Cases) -> pd.DataFrame:
    case, expert, vote = cases.votes.triples()
    return pd.DataFrame({"task": case, "worker": expert, "label": np.rint(vote).astype(int)})


def dawid_skene(cases: Cases) -> Any:
    """crowd-kit's, as a function that is ready to be timed."""
    from crowdkit.aggregation import DawidSkene

    long = _long(cases)

    def decide() -> Indices:
        with warnings.catch_warnings(action="ignore"):
            labels = DawidSkene().fit_predict(long)
        return labels.reindex(range(len(cases)), fill_value=0).to_numpy(int)

    return decide


def crowdlab(cases: Cases) -> Any:
    """cleanlab's. It needs a classifier; with none, it gets each case's smoothed vote shares."""
    from cleanlab.multiannotator import get_label_quality_multiannotator

    voted = np.flatnonzero(cases.votes.per_case)
    wide = _long(cases).pivot(index="task", columns="worker", values="label").astype(float)
    shares = baselines.tallies(cases.votes) + 1 / cases.n_classes
    own = (
        shares / shares.sum(axis=1, keepdims=True) if cases.classifier is None else cases.classifier
    )

    def decide() -> Indices:
        with warnings.catch_warnings(action="ignore"):
            found = get_label_quality_multiannotator(
                wide,
                own[voted],
                return_detailed_quality=False,
                return_annotator_stats=False,
                verbose=False,
            )
        decisions = own.argmax(axis=1)
        decisions[voted] = found["label_quality"]["consensus_label"].to_numpy(int)
        return decisions

    return decide


def _peers(cases: Cases) -> dict[str, Indices]:
    peers = [
        ("crowd-kit's Dawid-Skene", "crowdkit", dawid_skene),
        ("CROWDLAB", "cleanlab", crowdlab),
    ]
    return {name: make(cases)() for name, package, make in peers if find_spec(package)}
