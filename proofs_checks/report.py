"""Judgements as text, as a Markdown table and as data."""

import textwrap
from numbers import Real
from typing import Any

from .verdicts import Judgement, Outcome


def as_text(judgement: Judgement) -> str:
    claim = judgement.claim
    surprise = "" if judgement.as_recorded else f"  (RECORDED AS: {claim.recorded})"
    lines = [f"{claim.name}: {judgement.verdict.upper()}{surprise}"]
    lines += [_wrap(claim.statement, "  "), _wrap(f"Assumes: {claim.assumptions}", "  ")]
    for check, outcome in judgement.findings:
        label = check.evidence if outcome.passed else "FAILED"
        lines.append(_wrap(f"[{label}] {check.shows} {_numbers(outcome)}", "  - "))
        lines += [_wrap(premise, "      given ") for premise in outcome.premises]
    return "\n".join(lines) + "\n"


def as_summary(judgements: list[Judgement]) -> str:
    width = max(len(judgement.claim.name) for judgement in judgements)
    lines = [f"{each.claim.name:{width}}  {each.verdict}" for each in judgements]
    changed = [each.claim.name for each in judgements if not each.as_recorded]
    ending = (
        f"NOT AS RECORDED: {', '.join(changed)}" if changed else "Every verdict is as recorded."
    )
    return "\n".join([*lines, "", ending])


def as_markdown(judgements: list[Judgement]) -> str:
    rows = [("claim", "statement", "assumptions", "verdict"), ("---",) * 4]
    rows += [
        (f"`{each.claim.name}`", each.claim.statement, each.claim.assumptions, each.verdict)
        for each in judgements
    ]
    lines = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in rows)
    return "\n".join(f"| {line} |" for line in lines)


def as_data(judgements: list[Judgement]) -> dict[str, Any]:
    claims = {
        each.claim.name: {
            "statement": each.claim.statement,
            "assumptions": each.claim.assumptions,
            "verdict": each.verdict,
            "recorded": each.claim.recorded,
            "checks": {
                check.name: {"shows": check.shows, "evidence": check.evidence}
                | {"decisive": check.decisive, "passed": found.passed, "measured": found.measured}
                | {"premises": list(found.premises)}
                for check, found in each.findings
            },
        }
        for each in judgements
    }
    return {"as_recorded": all(each.as_recorded for each in judgements), "claims": claims}


def _numbers(outcome: Outcome) -> str:
    numbers = [
        f"{name} {value:.6g}" for name, value in outcome.measured.items() if isinstance(value, Real)
    ]
    return f"({', '.join(numbers)})" if numbers else ""


def _wrap(text: str, indent: str) -> str:
    return textwrap.fill(text, 100, initial_indent=indent, subsequent_indent=" " * len(indent))
