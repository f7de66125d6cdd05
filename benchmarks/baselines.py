"""Accuracy against questions, beside the field's methods of deferring to one expert.

Every method has the same folds, the same voters to choose from and pgdefer's own classifier. The
others are tuned in three inner folds of each training set. pgdefer has its defaults.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from pgdefer.cli import figures
from pgdefer.core.blas import one_blas_thread
from pgdefer.core.checks import Floats
from pgdefer.evaluation.cross_validation import splits
from pgdefer.joint.linear import leading_directions
from pgdefer.model.cases import Cases
from pgdefer.model.fitting import Fit, fit_model
from pgdefer.model.routing import Limits
from pgdefer.model.settings import Settings
from pgdefer.operations.replay import replay

from .crowds import WITH_CLASSIFIER
from .deferral_methods import METHODS, Offer, Sample
from .harness import Run, table
from .suite import real

QUESTIONS = 0, 0.1, 0.25, 0.5, 0.8, 1
OURS = {"pgdefer, 4 rounds": 4, "pgdefer, 1 round": 1}
HINDSIGHT = "the best setting of any, in hindsight"
_DIRECTIONS = 100
_TESTED = 3500  # decisions, which sets how often the five folds are repeated


def measure(run: Run) -> dict[str, Any]:
    if run.data is None:
        print("\nThe real crowds are skipped: name their folder with --data.")
        return {}
    results = {}
    for name in WITH_CLASSIFIER if run.full else ["music"]:
        cases = Cases.of(real(run.data, name, **WITH_CLASSIFIER[name]))
        results[name] = found = compare(cases, -(-_TESTED // len(cases)) if run.full else 1)
        rows = [[key, *(f"{value:.3f}" for value in row)] for key, row in found.items()]
        table(f"Held-out accuracy on {name}", ["most questions a case", *map(str, QUESTIONS)], rows)
        # In one round, as the others have.
        lead, error = np.array(found["lead in 1 round"]), np.array(found["its standard error"])
        run.target(
            f"{name}: never 2 standard errors behind a tuned baseline: {lead.min():+.4f} at worst",
            (lead >= -2 * error).all(),
        )
    figure, panels = figures.new_figure(len(results))
    for axes, (name, found) in zip(panels, results.items(), strict=True):
        for method in *OURS, *METHODS:
            axes.plot(
                QUESTIONS, found[method], "o-" if method in OURS else "s--", label=method, ms=4
            )
        axes.set(title=name, xlabel="most questions a case", ylabel="held-out accuracy")
    panels[0].legend()
    figures.save(figure, run.output / "baselines.png")
    return results


@one_blas_thread()
def compare(cases: Cases, repeats: int) -> dict[str, list[float]]:
    """Each method's accuracy at each limit, and pgdefer's lead on the best tuned baseline."""
    # For each limit and case, the share of the repeats in which it was decided rightly.
    right: dict[Any, Floats] = defaultdict(lambda: np.zeros((len(QUESTIONS), len(cases))))
    for training, rows in splits(cases, 5, repeats, 0):
        test = cases.take(rows)
        fit = fit_model(cases.take(training), np.arange(cases.n_classes), Settings(featurize=True))
        for key, decisions in _decisions(fit, test):
            right[key][:, rows] += (np.array(decisions) == test.labels) / repeats
    accuracy = {key: each.mean(axis=1) for key, each in right.items()}
    found = {name: accuracy[name] for name in (*OURS, *METHODS)}
    settings = [row for key, row in accuracy.items() if key not in found]
    found[HINDSIGHT] = np.maximum.accumulate(np.max(settings, axis=0))
    rivals = np.array([right[name] for name in METHODS])
    leads = (
        right["pgdefer, 1 round"]
        - rivals[rivals.mean(axis=2).argmax(axis=0), range(len(QUESTIONS))]
    )
    found["lead in 1 round"] = leads.mean(axis=1)
    found["its standard error"] = leads.std(axis=1, ddof=1) / np.sqrt(len(cases))
    return {key: row.tolist() for key, row in found.items()}


def _decisions(fit: Fit, test: Cases) -> Iterator[tuple[Any, list[Any]]]:
    """At each limit: pgdefer's, each baseline's when tuned, and those of each of its settings."""
    model, read = fit.model, fit.model.read(test)
    for name, rounds in OURS.items():
        limits = [Limits(total=int(each * len(test)), rounds=rounds) for each in QUESTIONS]
        yield name, [model.decide(replay(model, read, each))[0] for each in limits]
    training, new = _samples(fit, test)
    inner = [
        (training.take(seen), training.take(rows))
        for seen, rows in splits(fit.prepared.cases, 3, 1, 0)
    ]
    for name, settings in METHODS.items():
        curves = np.array(
            [sum(_right(fitted(*pair), pair[1]) for pair in inner) for fitted in settings]
        )
        # One setting serves every limit, as a choice for each would mostly fit the folds' noise.
        chosen = np.maximum.accumulate(curves, axis=1).sum(axis=1).argmax()
        for number, fitted in enumerate(settings):
            offer = fitted(training, new)
            decisions = [offer.decisions(each) for each in QUESTIONS]
            yield (name, number), decisions
            if number == chosen:  # It may ask less than it is allowed, where that did better.
                yield (
                    name,
                    [decisions[curves[chosen, : i + 1].argmax()] for i in range(len(QUESTIONS))],
                )


def _right(offer: Offer, test: Sample) -> Floats:
    return np.array([np.sum(offer.decisions(each) == test.labels) for each in QUESTIONS])


def _samples(fit: Fit, test: Cases) -> tuple[Sample, Sample]:
    """The training cases have the classifier's out-of-fold probabilities."""
    prepared, read = fit.prepared, fit.model.read(test)
    training = prepared.cases
    seen, new = np.empty((len(training), 0)), np.empty((len(test), 0))
    if training.has_features:
        seen, new = map(prepared.learners.features, (training, test))
        basis = leading_directions(seen, _DIRECTIONS, 0)
        seen, new = seen @ basis, new @ basis
        mean, length = seen.mean(axis=0), np.linalg.norm(seen.std(axis=0))
        seen, new = (seen - mean) / length, (new - mean) / length
    assert prepared.classifier is not None
    assert read.classifier is not None
    return (
        Sample(training.votes, training.labels, prepared.classifier, seen),
        Sample(test.votes, test.labels, read.classifier, new),
    )
