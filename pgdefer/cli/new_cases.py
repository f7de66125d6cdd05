"""What ``route`` and ``predict`` share: a saved model, new cases, and a table of results."""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from .class_names import named_classes
from .outputs import check_table_output
from .table_options import add_table_options, answers_from, table_from
from .terminal import note, show_json

if TYPE_CHECKING:
    from ..model.cases import Cases
    from ..model.model import Model


def add_common_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from pgdefer fit")
    add_table_options(parser, new_cases=True)
    parser.add_argument(
        "--answers",
        action="append",
        metavar="FILE",
        help="task,worker,label: the answers so far about FILE's cases; may be repeated",
    )
    parser.add_argument("--no-promise", action="store_true", help="ignore the model's policy")
    parser.add_argument("-o", "--output", metavar="FILE", help="default: CSV on standard output")


@dataclass(frozen=True)
class Batch:
    """New cases under a model. Their votes are the table's and those of ``--answers``."""

    model: "Model"
    ids: Any
    cases: "Cases"
    unanswered: Any
    notes: list[str]

    @classmethod
    def read(cls, arguments: Namespace, with_votes: bool = True) -> "Batch":
        from ..model.cases import Cases
        from ..model.file.document import read_model
        from ..tables import combined

        check_table_output(arguments.output, arguments)
        model = read_model(arguments.model)
        model = replace(model, policy=None) if arguments.no_promise else model
        table = table_from(arguments, **model.table_options())
        cases, notes, unanswered = Cases.of(table), list(table.notes), None
        if not with_votes:
            cases = replace(cases, votes=model.no_votes(len(cases)), experts=[], probabilities=None)
            if table.votes.n_votes:
                notes.append(
                    f"the votes in {arguments.file} are not read: name their columns with "
                    "--experts to count them as answers so far."
                )
        if arguments.answers:
            answers = answers_from(
                arguments,
                arguments.answers,
                table.ids,
                model.classes,
                model.experts,
                **model.reading,
            )
            heard, replaced = combined(cases, answers)
            cases = replace(cases, **heard._asdict())
            if replaced:
                notes.append(f"--answers replace {replaced:,} vote(s) of {arguments.file}.")
            notes, unanswered = notes + answers.notes, answers.pending
        return cls(model, table.ids, cases, unanswered, notes)

    def note_strangers(self, experts: list[str]) -> None:
        if new := sorted(set(experts) - set(self.model.experts)):
            self.notes.append(
                f"{len(new)} expert(s) new to the model, such as {new[0]!r}, start with the "
                "crowd's accuracy."
            )

    def deliver(self, frame: Any, name: str, arguments: Namespace, **more: Any) -> None:
        from ..tables import write_table

        note(*self.notes)
        if arguments.output or not arguments.json:
            write_table(frame, arguments.output)
        if arguments.json:
            records = {name: frame.to_dict("records")}
            show_json(records | named_classes(self.model) | more | {"notes": self.notes})
