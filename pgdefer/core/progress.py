"""Long jobs tick as they go, for whoever wants to show that they are alive."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_listener: ContextVar[Callable[[], Any] | None] = ContextVar("listener", default=None)


def tick() -> None:
    if (listener := _listener.get()) is not None:
        listener()


@contextmanager
def on_tick(listener: Callable[[], Any]) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def progress(description: str, total: int | None = None, unit: str = "steps") -> Any:
    """A bar on standard error, which appears only if the work takes a while."""
    from tqdm import tqdm

    interval = 0.2 if sys.stderr.isatty() else 5.0
    return tqdm(
        desc=description,
        total=total,
        unit=f" {unit}",
        delay=2,
        mininterval=interval,
        miniters=0,
        leave=False,
    )


@contextmanager
def show_progress(description: str = "pgdefer") -> Iterator[None]:
    """Within this block, count the steps of this thread's long calls on standard error.

    Nothing is shown unless the block takes over two seconds.
    """
    with progress(description) as bar, on_tick(bar.update):
        yield
