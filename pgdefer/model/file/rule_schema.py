"""The part of a model file that holds the rule for `max_gap`, key by key."""

from typing import Any

from ...core import checks
from ...core.checks import Floats
from ...fairness.equal_rates.group_model import GroupModel
from ...fairness.equal_rates.rule import Rule
from ...fairness.equal_rates.stratified import GapRule, Hand, Level
from .fields import array


def rule_content(rule: GapRule) -> dict[str, Any]:
    levels = [
        {
            "fewest_votes": level.least.votes,
            "least_strength": level.least.strength,
            "least_doubt": level.least.doubt,
            "met": level.met,
            "duality_gap": level.duality_gap,
            "error_costs": level.rule.error_costs.tolist(),
            "shifts": level.rule.shifts.tolist(),
            "temperature": float(level.rule.temperature),
            "salt": level.rule.salt,
            "slopes": None if level.group_model is None else level.group_model.slopes.tolist(),
            "trust": None if level.group_model is None else level.group_model.trust.tolist(),
        }
        for level in rule.levels
    ]
    records = None if rule.records is None else rule.records.tolist()
    return {
        "bounds": rule.bounds.tolist(),
        "strengths": rule.strengths.tolist(),
        "group_records": records,
        "levels": levels,
    }


def rule_from(saved: dict[str, Any], error_costs: Floats, n_named: int, n_experts: int) -> GapRule:
    """``n_named`` groups have a name, and one more may stand for all the others."""
    n_classes, guesses = len(error_costs), saved["group_records"] is not None
    n_groups = len(saved["levels"][0]["shifts"][0])
    if n_groups != n_named + 1 and not (guesses and n_groups == n_named):
        raise ValueError("the groups and their shifts do not go together")
    shape, levels = (n_classes, n_groups), []
    for level in saved["levels"]:
        rule = Rule(
            array(level["error_costs"], "error_costs", (n_classes, n_classes)),
            array(level["shifts"], "shifts", shape),
            array(level["temperature"], "temperature", (), 0),
            int(array(checks.as_count(level["salt"], "salt"), "salt", (), 0, 1e9)),
        )
        group_model = None
        if guesses:
            slopes = array(level["slopes"], "slopes", (*shape, 4))
            group_model = GroupModel(slopes, array(level["trust"], "trust", (n_classes, 2)))
        fewest = checks.as_count(level["fewest_votes"], "fewest_votes")
        gap = array(level["duality_gap"], "duality_gap", (), 0)
        least = (array(level[key], key, (), 0) for key in ("least_strength", "least_doubt"))
        levels.append(Level(Hand(fewest, *least), rule, group_model, gap, bool(level["met"])))
    starts = [level.least for level in levels]
    if any(starts[0]) or starts != sorted(set(starts)):
        raise ValueError("the levels' fewest votes must rise from 0")
    records = None
    if guesses:
        records = array(saved["group_records"], "group_records", (*shape, n_experts, 2))
    strengths = array(saved["strengths"], "strengths", (n_experts,), 0)
    bounds = array(saved["bounds"], "bounds", (n_classes,), 0, 1)
    return GapRule(bounds, error_costs, strengths, records, levels)
