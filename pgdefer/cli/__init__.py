"""The ``pgdefer`` command. Each module imports the slow libraries only when it runs."""

import atexit
import gc
import os
import signal
import sys
import threading
import warnings
from argparse import Action, ArgumentError, ArgumentParser, Namespace
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from .terminal import note, printable

USER_ERROR, INTERRUPTED = 2, 130
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
COMMANDS = (
    "verify",
    "evaluate",
    "fit",
    "route",
    "predict",
    "promise",
    "sample",
    "monitor",
    "reproduce",
)


def console() -> int:
    """`main` as a whole process, where Ctrl-C at any moment ends in one line and status 130."""
    pressed = False

    def interrupt(*_: object) -> None:
        nonlocal pressed
        pressed = True
        raise KeyboardInterrupt

    def unraisable(event: "sys.UnraisableHookArgs") -> None:
        if not pressed:
            return sys.__unraisablehook__(event)
        # It struck in a finaliser or a callback, which cannot raise, so press again once out.
        threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
        sys.unraisablehook = unraisable
    collect_seldom()
    try:
        return main()
    except BaseException:
        if not pressed:  # An extension that is interrupted while it loads raises ImportError.
            raise
        return _interrupted()
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def collect_seldom() -> None:
    """Imports and the compiler make many objects that last, and it is slow to search them again."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def _interrupted() -> int:
    print("pgdefer: interrupted", file=sys.stderr)
    return INTERRUPTED


class _Once(Action):
    """The default action. argparse's own lets a repeated option replace the earlier one."""

    def __call__(self, _: Any, namespace: Namespace, values: Any, flag: str | None = None) -> None:
        given = vars(namespace).setdefault("given_once", {})
        if flag and given.setdefault(self.dest, values) != values:
            raise ArgumentError(
                self, f"is given as {given[self.dest]!r} and as {values!r}: keep one"
            )
        setattr(namespace, self.dest, values)


def _parser(argv: Sequence[str] = ()) -> ArgumentParser:
    """Of the command that ``argv`` names, which need not wait for the others' imports."""
    parser = ArgumentParser(
        prog="pgdefer", description="Learn whom to ask, and how to weigh their votes."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in argv[:1] if argv and argv[0] in COMMANDS else COMMANDS:
        module = import_module(f".{name}", __name__)
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.register("action", None, _Once)
        module.add_arguments(command)
        command.add_argument(
            "--json", action="store_true", help="print one JSON object and nothing else"
        )
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    arguments = _parser(argv).parse_args(argv)
    arguments.argv = argv
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *where, **more: note(str(message))
            status = arguments.run(arguments) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (ValueError, OSError, MemoryError) as error:
        print(f"pgdefer: error: {printable(str(error) or 'out of memory')}", file=sys.stderr)
        return USER_ERROR
    except KeyboardInterrupt:
        return _interrupted()
