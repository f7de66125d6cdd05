"""Fit the model on a table, and save it."""

import json
from argparse import ArgumentParser, Namespace

from .model_options import add_model_options, learner_options, policy_from
from .outputs import check_output
from .table_options import add_table_options, table_from
from .terminal import note, say, show_json, show_table

_EXPERTS_SHOWN = 20


def add_arguments(parser: ArgumentParser) -> None:
    add_table_options(parser)
    add_model_options(parser)
    parser.add_argument(
        "-o", "--output", required=True, metavar="MODEL", help="the model file to write"
    )
    parser.add_argument("--expert-table", metavar="FILE", help="also write the table of experts")


def run(arguments: Namespace) -> None:
    from ..evaluation.cross_validation import copied_labels
    from ..learning.builtin import prepare
    from ..learning.expert_table import expert_table
    from ..learning.model import Cases, Model
    from ..learning.model_file import save_model
    from ..tables import write_table

    check_output(arguments.output, arguments)
    check_output(arguments.expert_table, arguments, besides=arguments.output)
    policy, table = policy_from(arguments), table_from(arguments)
    cases = Cases.of(table)
    notes = [*table.notes, *copied_labels(cases)]
    note(*notes)
    prepared = prepare(cases, **learner_options(arguments))
    weighing = prepared.weigh(policy)
    columns = {
        role: name for role, name in table.columns.items() if role in ("text", "classifier_column")
    }
    save_model(
        Model(list(table.classes), table.experts, columns, prepared.learners, weighing),
        arguments.output,
    )

    experts = expert_table(
        table.experts, weighing, cases.votes, cases.labels, prepared.membership, cases.groups
    )
    experts = experts.sort_values("weight", ascending=False, kind="stable").reset_index()
    if arguments.expert_table:
        write_table(experts, arguments.expert_table)
    if arguments.json:
        listed = json.loads(experts.to_json(orient="records"))
        show_json(
            {"model": arguments.output, "gap": weighing.gap, "experts": listed, "notes": notes}
        )
        return
    rows = [
        (
            e.expert,
            f"{e.weight:.3f}",
            "yes" if e.flipped else "no",
            e.votes,
            f"{e.error_rate:.3f}" if e.votes else "-",
        )
        for e in experts.head(_EXPERTS_SHOWN).itertuples()
    ]
    show_table(("expert", "weight", "flipped", "votes", "error rate"), rows)
    if len(experts) > _EXPERTS_SHOWN:
        say(f"... and {len(experts) - _EXPERTS_SHOWN:,} more; --expert-table writes them all")
    say(f"Saved {arguments.output}, fitted on {len(cases):,} cases to a gap of {weighing.gap:.1e}")
