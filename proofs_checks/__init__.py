"""A computed verdict on each theoretical claim. Run ``python -m proofs_checks``.

A claim of your own needs only the names below, and `proofs_checks.algebra` for a proof.
"""

from .verdicts import COMPUTED, PROVED, REFUTED, TESTED, Claim, Outcome, effort

__all__ = ["COMPUTED", "PROVED", "REFUTED", "TESTED", "Claim", "Outcome", "effort"]
