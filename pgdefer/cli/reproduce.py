"""Rerun the poster's two experiments, from the public files."""

from argparse import ArgumentParser, Namespace
from typing import Any

from ..core.progress import progress
from .outputs import check_figure
from .terminal import note, say, show_json, show_table, with_spread

DIFFERENCES = [
    "The authors used mean GloVe vectors; this uses character n-grams. It is a comparison, not an "
    "exact reproduction.",
    "The notebook rows follow the authors' recipe (two networks, 100 steps of SGD, a detached "
    "classifier), and need PyTorch. In place of GloVe they read the 100 leading singular "
    "directions of the training posts' n-gram TF-IDF, plus a constant as long as the one that mean "
    "GloVe vectors share. Two rows are controls: 'no text' reads that constant alone, and "
    "'centred' the directions alone.",
    "The paper and signed rows are linear. They descend at alpha = 1 on the 2,000 most telling "
    "n-grams, with one weight per member for all posts, and end with a certified solve.",
    "The pgdefer rows are this package's default model, which is not in the paper.",
    "The simulated experts follow the authors' recipe with our own random draws, and the tweets' "
    "dialect is model-labelled. Only the group-matched committee sees the dialect of a test post. "
    "It and the random one are weighed with the classifier by the same model as pgdefer's.",
]


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--crowd", metavar="FILE", help="the crowd study: Tweet, True Label, Dialect, Expert 1, ..."
    )
    add("--tweets", metavar="FILE", help="posts for the simulated experts: tweet, label, aae")
    add("--repeats", type=int, default=5, help="of five folds, in the crowd study (default: 5)")
    add("--seeds", type=int, default=10, help="panels of simulated experts (default: 10)")
    add("--seed", type=int, default=0, help="default: 0")
    add("--figure", default="pgdefer-reproduce.png", metavar="FILE", help="default: %(default)s")


def run(arguments: Namespace) -> None:
    from .. import neural
    from ..evaluation import experiments
    from . import figures

    if not (arguments.crowd or arguments.tweets):
        raise ValueError(
            "name the data with --crowd, --tweets or both; docs/reproduce.md says where it is"
        )
    check_figure(arguments)
    crowd = _read(
        arguments.crowd, label="True Label", group="Dialect", text="Tweet", experts="Expert *"
    )
    tweets = _read(arguments.tweets, label="label", group="aae", text="tweet", known_experts=[])
    if not neural.has_torch():
        note(f"the notebook's recipe is left out: {neural.NEEDS_TORCH}.")
    report: dict[str, Any] = {"differences": DIFFERENCES}
    if crowd is not None:
        with progress("crowd study", 5 * arguments.repeats, "folds") as bar:
            report["crowd"] = experiments.crowd_study(
                crowd, arguments.repeats, arguments.seed, bar.update
            )
        if not arguments.json:
            _show_crowd(report["crowd"])
    if tweets is not None:
        with progress("simulated experts", arguments.seeds, "seeds") as bar:
            report["simulated"] = experiments.simulated_study(
                tweets, arguments.seeds, arguments.seed, bar.update
            )
        figures.save(figures.simulated_panel(report["simulated"]), arguments.figure)
        if not arguments.json:
            _show_accuracies(
                f"20 simulated experts, {arguments.seeds} seeds", report["simulated"]["methods"]
            )
            say(f"Saved {arguments.figure}")
            say()
    if arguments.json:
        show_json(report)
        return
    say("What differs from the authors' set-up:")
    for difference in DIFFERENCES:
        say(f"- {difference}")


def _read(path: str | None, **columns: Any) -> Any:
    from ..model.cases import Cases
    from ..tables import read_table

    if path is None:
        return None
    table = read_table(path, **columns)
    note(*table.notes)
    return Cases.of(table)


def _show_accuracies(title: str, methods: dict[str, Any]) -> None:
    rows = [
        (name, *(with_spread(part, "accuracy") for part in (summary, *summary["groups"].values())))
        for name, summary in methods.items()
    ]
    show_table((title, "overall", "non-AAE", "AAE"), rows)
    say()


def _show_crowd(study: dict[str, Any]) -> None:
    counts = study["counts"]
    say(f"Majority vote is right on {counts['majority_accuracy']:.1%} of posts (the poster: 87%).")
    say(
        f"{counts['better_on_non_aae']} raters are more accurate on non-AAE posts and "
        f"{counts['better_on_aae']} on AAE posts (the poster: 92 and 75)."
    )
    say()
    rows = [
        (name, *(f"{mean:.2f} ({sd:.2f})" for mean, sd in row))
        for name, row in study["poster"].items()
    ]
    show_table(("The poster: mean (sd)", "overall", "non-AAE", "AAE"), rows)
    say()
    _show_accuracies("Crowd study, this run", study["methods"])
