"""Model files: versioned JSON that holds numbers and names, and never code."""

import hashlib
import json
import os
from typing import Any

from ...core import checks
from ...core.files import FilePath, replacing
from ..model import Model
from .migrations import MIGRATIONS
from .schema import from_content, to_content

FORMAT, VERSION = "pgdefer model", 3
MAX_BYTES = 2**30


def save_model(model: Model, path: FilePath) -> None:
    """Write the model, replacing any earlier file whole or not at all."""
    content = to_content(model)
    document = {"format": FORMAT, "version": VERSION, "sha256": _digest(content), "model": content}
    data = json.dumps(document, allow_nan=False)
    checks.check_limit(len(data), MAX_BYTES, "bytes in a model file")
    with replacing(path) as file:
        file.write(data.encode())


def read_model(path: FilePath) -> Model:
    """Read a model that any version of pgdefer saved."""
    checks.check_limit(os.path.getsize(path), MAX_BYTES, f"bytes in {path}")
    try:
        with open(path, "rb") as file:
            document = json.loads(file.read(MAX_BYTES))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not a pgdefer model, or is cut short: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path} is not a pgdefer model")
    version, content = document.get("version"), document.get("model", {})
    if type(version) is int and version > VERSION:
        raise ValueError(
            f"{path} has the newer format version {version}: upgrade pgdefer to read it"
        )
    if type(version) is not int or version < 1 or document.get("sha256") != _digest(content):
        raise ValueError(f"{path} was edited or damaged after it was saved: fit the model again")
    try:
        for migrate in MIGRATIONS[version - 1 :]:
            content = migrate(content)
        return from_content(content)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise ValueError(f"{path} is not a valid model: {error}") from None


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
