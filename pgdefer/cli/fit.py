"""Fit the model on a table, and save it."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import Any

from ..core.progress import show_progress
from .class_names import describe_classes, named_classes
from .logs import add_log_options, read_logs
from .model_options import add_model_options, check_model_options, settings_from
from .outputs import check_output, check_table_output
from .table_options import add_table_options
from .terminal import note, say, show_json, show_table

_EXPERTS_SHOWN = 20


def add_arguments(parser: ArgumentParser) -> None:
    add_table_options(parser, logs=True)
    add_log_options(parser)
    add_model_options(parser)
    parser.add_argument(
        "-o", "--output", required=True, metavar="MODEL", help="the model file to write"
    )
    parser.add_argument("--expert-table", metavar="FILE", help="also write the table of experts")


def run(arguments: Namespace) -> None:
    from ..evaluation.cross_validation import copied_labels
    from ..model.expert_table import expert_table
    from ..model.file.document import save_model
    from ..model.fitting import fit_model
    from ..operations.equalising import bound
    from ..tables import write_table
    from .warm_up import compiling_ahead

    check_output(arguments.output, arguments)
    check_table_output(arguments.expert_table, arguments, besides=arguments.output)
    check_model_options(arguments)
    table, cases = read_logs(arguments)
    notes = [*table.notes, *copied_labels(cases)]
    note(*notes)
    with compiling_ahead(1), show_progress("fit"):
        classes, settings = settings_from(arguments, table)
        fit = bound(fit_model(cases, classes, settings), settings)
    if arguments.cost and not fit.model.scorer.weights[..., :-1].any():
        raise ValueError(
            f"--cost {arguments.cost:g} takes every expert's weight to zero, so the model would "
            "ignore them all. It is log-loss per unit of weight: try 0.01, or limit the questions "
            "with route's --total or --price"
        )
    note(*fit.notes)
    model = for_saving(fit.model, table, arguments)
    save_model(model, arguments.output)

    experts = expert_table(fit).sort_values("weight", ascending=False, kind="stable").reset_index()
    if arguments.expert_table:
        write_table(experts, arguments.expert_table)
    n_gold = int(fit.prepared.cases.has_gold.sum())
    bounded = None if fit.rule is None else fit.rule.summary(model.classes)
    if arguments.json:
        show_json(
            {
                "model": arguments.output,
                **named_classes(model),
                "cases": len(fit.prepared.cases),
                "gold": n_gold,
                "gold_kind": fit.prepared.selection.kind,
                "gap": model.gap,
                "max_gap": bounded,
                "experts": json.loads(experts.to_json(orient="records")),
                "notes": notes + fit.notes,
            }
        )
        return
    _show(experts, fit.prepared.selection.is_fair)
    chance = 1 - 1 / len(model.classes)
    if len(contrary := experts[(experts.estimated_error > chance) & (experts.weight > 0.1)]):
        say(
            f"{len(contrary)} expert(s), such as {contrary.expert.iloc[0]!r}, are reliably wrong, "
            "so their answers count toward the classes that they stand for"
        )
    say(describe_classes(model))
    if bounded:
        for name, (before, after) in list(bounded["gaps"].items())[:_EXPERTS_SHOWN]:
            say(f"gap in the miss rate of {name}: {before:.3f} with no bound, {after:.3f} with it")
        say(
            "accuracy {:.3f} and {:.3f}, on the training cases out of fold; ".format(
                *bounded["accuracy"]
            )
            + f"duality gap {bounded['duality_gap']:.1e}"
        )
    fitted = f"Saved {arguments.output}, fitted on {len(fit.prepared.cases):,} cases"
    if model.gap is None:
        say(
            f"{fitted} with no {'sampled ' * bool(n_gold)}gold: the weights follow the votes' "
            "agreement, and are not certified"
        )
    else:
        say(f"{fitted} ({n_gold:,} with gold) to a gap of {model.gap:.1e}")


def for_saving(model: Any, table: Any, arguments: Namespace) -> Any:
    """The model, with how to read new cases as this table was read."""
    text = {"text": table.columns["text"]} if "text" in table.columns else {}
    group = {"group": arguments.group} if arguments.use_group else {}
    return replace(
        model,
        reading=table.reading | text | group,
        anonymous=list(table.anonymous),
        positive_known=table.positive_known,
    )


def _show(experts: Any, has_gold: bool) -> None:
    header, rows = ["expert", "weight", "votes", "estimated error"], []
    for e in experts.head(_EXPERTS_SHOWN).itertuples():
        rows.append(
            [
                e.expert,
                f"{e.weight:.3f}",
                f"{e.votes:,}",
                f"{e.estimated_error:.3f}".replace("nan", "-"),
            ]
        )
        if has_gold:
            interval = f"{e.error_low:.3f} to {e.error_high:.3f}" if e.gold_votes else "-"
            rows[-1] += [f"{e.errors:,.0f} of {e.gold_votes:,}", interval]
    show_table(header + ["errors on gold", "95% interval"] * has_gold, rows)
    if len(experts) > _EXPERTS_SHOWN:
        say(f"... and {len(experts) - _EXPERTS_SHOWN:,} more; --expert-table writes them all")
