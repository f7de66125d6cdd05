"""How every output names the classes. ``source`` is a table or a model."""

from typing import Any

_SHOWN = 12


def named_classes(source: Any) -> dict[str, Any]:
    """``positive`` is None unless there are two classes and one is known to be the flagged one."""
    flags = len(source.classes) == 2 and source.positive_known
    return {"classes": list(source.classes), "positive": source.classes[1] if flags else None}


def describe_classes(source: Any) -> str:
    classes, positive = named_classes(source).values()
    shown = ", ".join(classes[:_SHOWN]) + (", ..." if len(classes) > _SHOWN else "")
    return f"{len(classes)} classes: {shown}" + (f"; positive: {positive}" if positive else "")
