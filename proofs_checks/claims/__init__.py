"""One file for each claim: its statement, its assumptions and its checks.

A check's defaults are the claim. The dictionaries in its decorator are its controls: changed
arguments that it must reject.
"""

from importlib import import_module
from pkgutil import iter_modules

# The order of reading. Any other file in this folder follows these.
_FIRST = """
    ordinary_sigmoid shifted_sigmoid optimal_deferrer joint_convexity optimal_classifier
    detached_update     rewards_paper rewards_signed consistent_paper improves_accuracy
    consistent_signed    polynomial_steps joint_stationarity joint_convex_rate
    sampled_committee certificate curvature_gap smoothness many_classes
    pgd_rate long_steps pgd_distance linear_rate
    fista_rate lower_bound mirror_rate sgd_rate excess_risk sample_bound
    minimax_certificate minimax_pareto equal_rates
    balanced_fairness dropout sequential_asking
"""
_files = dict.fromkeys([*_FIRST.split(), *(module.name for module in iter_modules(__path__))])
_claims = [import_module(f".{file}", __name__).claim for file in _files]
CLAIMS = {claim.name: claim for claim in _claims}
