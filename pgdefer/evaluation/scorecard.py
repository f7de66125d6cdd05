"""Error rates of held-out decisions, overall and by group, as plain data with intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.checks import Floats, Indices, sums_by
from ..core.intervals import Estimate, Partition, gap
from ..fairness.equal_rates import FEWEST_CASES

Summary = dict[str, Any]
_BINARY_NAMES = "false_positive", "false_negative"


class Scorecard:
    """Scores decisions (repeats, n) on the cases that have a true label and some weight.

    Parameters
    ----------
    labels : (n,) classes, negative where unknown
    groups, group_names : each case's group number and the groups' names, or None and none
    has_positive : whether there are two classes, and the second is the one that is flagged
    """

    def __init__(
        self,
        labels: Indices,
        classes: Sequence[str],
        *,
        groups: Indices | None = None,
        group_names: Sequence[str] = (),
        weights: Floats | None = None,
        units: Indices | None = None,
        error_costs: Floats | None = None,
        has_positive: bool = False,
    ) -> None:
        self.rows = np.flatnonzero((labels >= 0) & (True if weights is None else weights > 0))
        self.labels, self.classes, self.group_names = labels[self.rows], classes, group_names
        self.weights = None if weights is None else weights[self.rows]
        self.units = None if units is None else units[self.rows]
        self._names = _BINARY_NAMES if has_positive and len(classes) == 2 else ()
        plain = error_costs is None or np.allclose(error_costs, 1 - np.eye(len(classes)))
        self._error_costs = None if plain else error_costs
        self._whole = self._split(np.zeros_like(self.labels), 1)
        self._by_group = (
            None if groups is None else self._split(groups[self.rows], len(group_names))
        )

    def _split(self, part: Indices, size: int) -> tuple[Partition, Partition]:
        """By part, and by part and class."""
        n_classes = len(self.classes)
        return (
            Partition(part, size, self.weights, self.units),
            Partition(part * n_classes + self.labels, size * n_classes, self.weights, self.units),
        )

    def _wrong(self, decisions: Indices) -> Floats:
        return (decisions[:, self.rows] != self.labels).mean(axis=0)

    def _costs(self, decisions: Indices) -> Floats:
        assert self._error_costs is not None
        return self._error_costs[self.labels, decisions[:, self.rows]].mean(axis=0)

    def summary(self, decisions: Indices, by_group: bool = True) -> Summary:
        """Accuracy, cost, each class's rate of misses, and those rates' gaps between groups."""
        wrong = self._wrong(decisions)
        summary = self._rates(wrong, *self._whole)[0]
        if self._error_costs is not None:
            cost = self._whole[0].differences(self._costs(decisions), self._error_costs.max())[0]
            summary |= Estimate(cost.value, max(cost.low, 0), cost.high).as_fields("cost")
        if by_group:
            parts = [] if self._by_group is None else self._rates(wrong, *self._by_group)
            named = zip(self.group_names, parts, strict=True)
            summary["groups"] = {name: part for name, part in named if part["cases"]}
        summary["gaps"] = self._gaps(wrong)
        for rate, name in zip(self._names, self.classes, strict=False):
            if found := summary["gaps"].get(name):
                summary |= {f"{rate}_{key}": found[key] for key in ("gap", "gap_interval")}
        return summary

    def _rates(self, wrong: Floats, parts: Partition, by_class: Partition) -> list[Summary]:
        accuracy, missed = parts.rates(wrong).complement(), by_class.rates(wrong)
        errors = sums_by(by_class.cell, wrong, by_class.size).tolist()
        summaries: list[Summary] = [
            {"cases": cases} | accuracy[part].as_fields("accuracy") | {"classes": {}}
            for part, cases in enumerate(parts.cases.tolist())
        ]
        for cell in range(by_class.size) if self._names else np.flatnonzero(by_class.cases):
            part, label = divmod(int(cell), len(self.classes))
            if cases := int(by_class.cases[cell]):
                counts = {"cases": cases, "errors": errors[cell]}
                summaries[part]["classes"][self.classes[label]] = counts | missed[cell].as_fields(
                    "miss_rate"
                )
            if self._names:
                summaries[part][f"{self._names[label]}s"] = errors[cell]
                summaries[part] |= missed[cell].as_fields(f"{self._names[label]}_rate")
        return summaries

    def _comparable(self) -> dict[str, Indices]:
        """For each class that has two, the cells with enough cases to count in a gap."""
        if self._by_group is None:
            return {}
        enough = np.flatnonzero(self._by_group[1].cases >= FEWEST_CASES)
        cells = {
            name: enough[enough % len(self.classes) == y] for y, name in enumerate(self.classes)
        }
        return {name: own for name, own in cells.items() if own.size > 1}

    def _gaps(self, wrong: Floats) -> dict[str, Summary]:
        if self._by_group is None:
            return {}
        missed, gaps = self._by_group[1].rates(wrong), {}
        for name, cells in self._comparable().items():
            order = cells[np.argsort(missed.value[cells])] // len(self.classes)
            ends = {"lowest": self.group_names[order[0]], "highest": self.group_names[order[-1]]}
            clear = gap(missed[cells], among=len(self.classes)).low > 0
            gaps[name] = gap(missed[cells]).as_fields("gap") | ends
            gaps[name] |= {"groups": cells.size, "beyond_chance": clear}
        return gaps

    def difference(self, ours: Indices, theirs: Indices) -> Summary:
        """Ours less theirs, paired by case."""
        wrong, rival = self._wrong(ours), self._wrong(theirs)
        summary = self._whole[0].differences(rival - wrong)[0].as_fields("accuracy")
        if self._error_costs is not None:
            more = self._costs(ours) - self._costs(theirs)
            summary |= (
                self._whole[0].differences(more, self._error_costs.max())[0].as_fields("cost")
            )
        missed = self._whole[1].differences(wrong - rival)
        summary["classes"] = {
            name: missed[label].as_fields("miss_rate") for label, name in enumerate(self.classes)
        }
        summary["gaps"] = {
            name: self._by_group[1].gap_difference(wrong, rival, cells).as_fields("gap")
            for name, cells in self._comparable().items()
            if self._by_group is not None
        }
        return summary

    def confusion(self, decisions: Indices) -> list[list[float]]:
        """Counts of cases by [true class, decision], as a mean over the repeats."""
        n_classes = len(self.classes)
        cells = self.labels * n_classes + decisions[:, self.rows]
        counts = np.bincount(cells.ravel(), minlength=n_classes**2) / len(decisions)
        return counts.reshape(n_classes, n_classes).tolist()
