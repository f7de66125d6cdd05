"""Equalized odds: the cheapest decisions whose error rates differ little between groups."""

from .fitting import FEWEST_CASES, RuleFit, UnreachableGapError, as_bounds, fit_rule, trade_off

__all__ = ["FEWEST_CASES", "RuleFit", "UnreachableGapError", "as_bounds", "fit_rule", "trade_off"]
