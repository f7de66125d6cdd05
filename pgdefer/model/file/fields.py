"""Kinds of field in a model file. Each writes a value as JSON, and checks it when reading.

A shape names its axes. The first field to use a name fixes its size, and later ones must agree.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ...core import checks
from ...core.checks import MAX_MAGNITUDE
from ..annotators.confusion import MAX_CELLS

Axes = dict[str, int]


class Field(Protocol):
    def write(self, value: Any) -> Any: ...

    def read(self, saved: Any, name: str, sizes: Axes) -> Any: ...


def array(
    values: Any,
    name: str,
    shape: tuple[int, ...],
    low: float = -MAX_MAGNITUDE,
    high: float = MAX_MAGNITUDE,
) -> Any:
    """Floats of this shape in [low, high]; a float if the shape is ()."""
    found = checks.as_numbers(values, name)
    if found.shape != shape and (found.size or math.prod(shape)):
        raise ValueError(f"{name} has shape {found.shape}, not {shape}")
    checks.check_range(found, name, low, high)
    return found.astype(float).reshape(shape) if shape else float(found)


@dataclass(frozen=True)
class Array:
    """Numbers whose axes are named in ``axes``, or one number. An axis "_" may have any size.

    With ``below``, they are whole, and under the size of that name.
    """

    axes: str = ""
    low: float = -MAX_MAGNITUDE
    high: float = MAX_MAGNITUDE
    kind: type = float
    below: str | None = None

    def write(self, value: Any) -> Any:
        return np.asarray(value).tolist()

    def read(self, saved: Any, name: str, sizes: Axes) -> Any:
        found = checks.as_numbers(saved, name)
        seen = zip(self.axes.split(), (*found.shape, *[0] * len(self.axes)), strict=False)
        shape = tuple(n if axis == "_" else sizes.setdefault(axis, n) for axis, n in seen)
        high = self.high if self.below is None else sizes[self.below] - 1
        values = array(
            found, name, shape, self.low, high if self.kind is float else min(high, 2**62)
        )
        if self.kind is not float and np.any(values % 1):
            raise ValueError(f"{name} must be whole")
        return values.astype(self.kind) if shape else self.kind(values)


@dataclass(frozen=True)
class MostlyZero:
    """Non-negative numbers, listed where they are not 0. The axes' sizes must be known."""

    axes: str

    def write(self, value: Any) -> Any:
        cells = np.flatnonzero(value)
        return {"cells": cells.tolist(), "values": value.ravel()[cells].tolist()}

    def read(self, saved: Any, name: str, sizes: Axes) -> Any:
        shape = [sizes[axis] for axis in self.axes.split()]
        checks.check_limit(math.prod(shape), MAX_CELLS, f"cells of {name}")
        cells, values = checks.as_indices(saved["cells"], name, math.prod(shape)), np.zeros(shape)
        values.ravel()[cells] = array(saved["values"], name, cells.shape, 0)
        return values


@dataclass(frozen=True)
class Names:
    axis: str = "_"

    def write(self, value: Any) -> Any:
        return list(value)

    def read(self, saved: Any, name: str, sizes: Axes) -> Any:
        is_text = isinstance(saved, list) and all(isinstance(value, str) for value in saved)
        if not is_text or len(set(saved)) < len(saved):
            raise ValueError(f"{name} must be a list of distinct names")
        if self.axis != "_" and sizes.setdefault(self.axis, len(saved)) != len(saved):
            raise ValueError(f"{name} needs {sizes[self.axis]} names")
        return saved


@dataclass(frozen=True)
class Maybe:
    field: Field

    def write(self, value: Any) -> Any:
        return None if value is None else self.field.write(value)

    def read(self, saved: Any, name: str, sizes: Axes) -> Any:
        return None if saved is None else self.field.read(saved, name, sizes)


@dataclass(frozen=True)
class ByName:
    field: Field

    def write(self, value: Any) -> Any:
        return {str(key): self.field.write(each) for key, each in value.items()}

    def read(self, saved: Any, name: str, sizes: Axes) -> Any:
        return {key: self.field.read(each, name, sizes) for key, each in saved.items()}


@dataclass(frozen=True)
class Custom:
    write: Callable[[Any], Any]
    read: Callable[[Any, str, Axes], Any]


class Group:
    """An object, with a key for each of the attributes that ``make`` takes by name."""

    def __init__(self, make: Callable[..., Any], /, **fields: Any) -> None:
        self._make, self._fields = make, fields

    def write(self, value: Any) -> Any:
        return {key: field.write(getattr(value, key)) for key, field in self._fields.items()}

    def read(self, saved: Any, name: str, sizes: Axes) -> Any:
        fields = self._fields.items()
        return self._make(
            **{key: own.read(saved[key], f"{name}.{key}", sizes) for key, own in fields}
        )
