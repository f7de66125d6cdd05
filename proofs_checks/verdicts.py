"""Claims, their checks, and how a verdict is worked out from them."""

import inspect
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from typing import Any, TypeVar

PROVED = "proved"  # an exact symbolic argument, from the stated assumptions
COMPUTED = "worst case computed"  # a semidefinite program, in floating point, at some T
TESTED = "tested"  # the package's own code, on finitely many problems
REFUTED = "refuted"  # a stored witness, in exact or interval arithmetic
NOT_ESTABLISHED = "not established"
_STRONGEST_FIRST = (REFUTED, PROVED, COMPUTED, TESTED)

_quick = ContextVar("quick", default=False)
_premises: ContextVar[list[str]] = ContextVar("premises")
T = TypeVar("T")


def effort(full: T, quick: T) -> T:
    """The size of a search or a range, for the kind of run in progress."""
    return quick if _quick.get() else full


def note_premise(text: str) -> None:
    """Record something that the check in progress takes for granted."""
    _premises.get([]).append(text)


@dataclass(frozen=True)
class Outcome:
    """What a check found. Numbers in ``measured`` are printed; lists are for figures."""

    passed: bool
    measured: dict[str, Any] = field(default_factory=dict)
    premises: tuple[str, ...] = ()


CheckFunction = Callable[..., Outcome | bool]


@dataclass(frozen=True)
class Check:
    """A function whose docstring says what it shows, and arguments that must make it fail."""

    function: CheckFunction
    evidence: str
    controls: tuple[dict[str, Any], ...]
    decisive: bool

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def shows(self) -> str:
        return " ".join((inspect.getdoc(self.function) or self.name).split("\n\n")[0].split())

    def run(self, quick: bool = False, **control: Any) -> Outcome:
        context, premises = copy_context(), list[str]()
        context.run(_quick.set, quick)
        context.run(_premises.set, premises)
        found = context.run(self.function, **control)
        passed, measured = (
            (found.passed, found.measured) if isinstance(found, Outcome) else (found, {})
        )
        return Outcome(bool(passed), measured, tuple(dict.fromkeys(premises)))

    def controlled(self, found: Outcome) -> Outcome:
        """The outcome, failed if a control passes too: such a check would pass anything."""
        missed = sum(self.run(True, **control).passed for control in self.controls)
        if not missed:
            return found
        return Outcome(False, found.measured | {"controls that passed": missed}, found.premises)


@dataclass(frozen=True)
class Claim:
    """A statement, what its checks take for granted, and the verdict on record."""

    name: str
    statement: str
    assumptions: str
    recorded: str
    checks: list[Check] = field(default_factory=list)

    def check(
        self, evidence: str, control: dict[str, Any], *more: dict[str, Any], decisive: bool = True
    ) -> Callable[[CheckFunction], CheckFunction]:
        """Add a check. One that is not ``decisive``, such as a lemma, cannot raise the verdict."""
        if evidence not in _STRONGEST_FIRST:
            raise ValueError(f"evidence must be one of {_STRONGEST_FIRST}, not {evidence!r}")

        def add(function: CheckFunction) -> CheckFunction:
            self.checks.append(Check(function, evidence, (control, *more), decisive))
            return function

        return add

    def judge(self, quick: bool = False, controls: bool = False) -> "Judgement":
        findings = [(check, check.run(quick)) for check in self.checks]
        if controls:
            findings = [(check, check.controlled(found)) for check, found in findings]
        return Judgement(self, findings)


@dataclass(frozen=True)
class Judgement:
    claim: Claim
    findings: list[tuple[Check, Outcome]]

    @property
    def verdict(self) -> str:
        """The strongest decisive evidence, provided that every check passed."""
        kinds = {check.evidence for check, _ in self.findings if check.decisive}
        contradictory = REFUTED in kinds and len(kinds) > 1
        if not kinds or contradictory or not all(found.passed for _, found in self.findings):
            return NOT_ESTABLISHED
        return min(kinds, key=_STRONGEST_FIRST.index)

    @property
    def as_recorded(self) -> bool:
        return self.verdict == self.claim.recorded
