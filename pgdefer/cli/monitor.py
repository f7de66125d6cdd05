"""Estimate a period's error rates, find what has changed, and say whether the promise stands."""

import json
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from .class_names import named_classes
from .logs import add_log_options, read_logs
from .outputs import check_report, check_table_output
from .table_options import add_table_options
from .terminal import note, say, show_json, show_table

if TYPE_CHECKING:
    from ..model.model import Model
    from ..operations.monitoring import Monitoring

ALARM = 3
_ROWS_SHOWN, _SUSPECTS_SHOWN = 37, 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="the file that decided these cases")
    add_table_options(parser, new_cases=True, logs=True)
    add_log_options(parser)
    add = parser.add_argument
    add("--suspects", metavar="FILE", help="also write every gold label, likeliest wrong first")
    add("--report", metavar="FILE", help="also write one page of HTML to read, print or send")


def run(arguments: Namespace) -> int:
    from ..model.file.document import read_model
    from ..operations.monitoring import monitor
    from ..tables import write_table

    check_table_output(arguments.suspects, arguments)
    check_report(arguments, besides=arguments.suspects)
    model = read_model(arguments.model)
    table, cases = read_logs(arguments, model)
    note(*table.notes)
    if (
        not table.votes.n_votes
        and not arguments.answers
        and (model.policy or not model.scorer.classifier)
    ):
        raise ValueError(f"{arguments.file} holds no votes: give the period's --answers")
    found = monitor(model, cases, table.ids)
    note(*found.notes)
    if arguments.suspects:
        write_table(found.suspects.rename(columns={"case": "task"}), arguments.suspects)
    if arguments.report:
        from .report.monitoring import write_monitoring

        write_monitoring(found, model, table, arguments)
    if arguments.json:
        show_json(
            _as_json(found, model) | {"cases": len(table.ids), "notes": table.notes + found.notes}
        )
    else:
        _show(found, model)
    return ALARM if found.alarm else 0


def _as_json(found: "Monitoring", model: "Model") -> dict[str, Any]:
    def plain(frame: Any, orient: str = "records") -> Any:
        return json.loads(frame.to_json(orient=orient, date_format="iso", double_precision=15))

    groups = () if found.by_group is None else found.by_group.groupby(level=0, sort=False)
    return {
        **named_classes(model),
        "alarm": found.alarm,
        "promise": found.promise,
        "sampled": found.n_sampled,
        "stated_error": found.stated_error,
        "estimates": plain(found.estimates, "index"),
        "groups": {name: plain(rates.droplevel(0), "index") for name, rates in groups},
        "changed": found.changed,
        "changes": plain(found.changes),
        "suspects": plain(found.likely_wrong.rename(columns={"case": "task"})),
        "trend": None if found.trend is None else plain(found.trend.reset_index()),
    }


def _show(found: "Monitoring", model: "Model") -> None:
    from ..operations.summary import percent, summary

    def show(title: str, rates: Any) -> None:
        rows = [
            [name, percent(value), f"{percent(low)} to {percent(high)}"]
            for name, (value, low, high) in rates.head(_ROWS_SHOWN).iterrows()
        ]
        show_table([title, "estimate", "95% interval"], rows)
        if len(rates) > _ROWS_SHOWN:
            say(f"... and {len(rates) - _ROWS_SHOWN:,} more; --json gives them all")
        say()

    if found.n_sampled:
        show("", found.estimates)
        if found.by_group is not None:
            show("error rate in", found.by_group.xs("error_rate", level=1))
    if len(wrong := found.likely_wrong.head(_SUSPECTS_SHOWN)):
        rows = [[*row[:3], percent(row[3])] for row in wrong.itertuples(index=False)]
        show_table(["gold to check again", "label", "likelier", "chance that it is wrong"], rows)
        say()
    for sentence in summary(found, model):
        say(sentence)
