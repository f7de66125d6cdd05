"""What monitoring found, in sentences for the terminal and the report. They name no case."""

from ..model.model import Model
from ..model.policy import ERROR_RATE
from .monitoring import BROKEN, IN_DOUBT, KEPT, STANDS, Monitoring

_CHANGES_SHOWN = 10
_STATES = {
    KEPT: "is kept: this period's gold shows it",
    STANDS: "stands: nothing here contradicts it, though this period alone does not show it",
    IN_DOUBT: "is in doubt, as it was made before these changes: make it again on the logs",
    BROKEN: "is broken: make it again on the logs",
}


def percent(rate: float) -> str:
    return f"{rate:.1%}" if rate == rate else "-"


def summary(found: Monitoring, model: Model) -> list[str]:
    stated = f"The model's own figure is {percent(found.stated_error)}"
    sentences = [f"{stated} errors, which no gold has checked."]
    if found.n_sampled:
        value, low, high = map(percent, found.estimates.loc[ERROR_RATE])
        sentences = [
            f"The error rate is {value} ({low} to {high}), by {found.n_sampled:,} sampled gold "
            f"case(s). {stated}."
        ]
    for each in found.changes.head(_CHANGES_SHOWN).itertuples():
        who = f"{each.what} {each.name!r}" if each.what != "classifier" else "the classifier"
        alike = " on equally hard cases" * (each.what == "expert")
        sentences.append(f"Changed: {who} {each.how}, at {each.odds:.2g} times the odds{alike}.")
    if len(found.changes) > _CHANGES_SHOWN:
        sentences.append(f"There are {len(found.changes) - _CHANGES_SHOWN:,} more changes.")
    if found.changes.empty and model.baseline is not None:
        sentences.append("No change shows in the experts, the classes or the classifier.")
    if model.policy is not None and found.promise is not None:
        promised = model.policy.in_words(model.classes)
        sentences.append(f"The promise of {promised} {_STATES[found.promise]}.")
    return sentences
