"""Equalized odds: the cheapest decisions whose error rates differ little between groups."""

from .fitting import RuleFit, UnreachableGapError, as_bounds, fit_rule, trade_off
from .sample import FEWEST_CASES

__all__ = ["FEWEST_CASES", "RuleFit", "UnreachableGapError", "as_bounds", "fit_rule", "trade_off"]
