"""Long jobs tick as they go, for whoever wants to show that they are alive."""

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
