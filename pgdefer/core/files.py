"""Writing a file without harming the one that is already there."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

FilePath = str | os.PathLike[str]

_DRAFT = ".pgdefer-"


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A binary file that takes the place of ``path`` only if the block succeeds.

    The earlier file's permissions are kept and symbolic links are followed. Devices and pipes
    cannot be replaced, so they are written directly.
    """
    try:
        with open(path, "ab") if _is_stream(path) else _draft_of(path) as file:
            yield file
    except OSError as error:
        if error.errno is None or _DRAFT not in str(error.filename or _DRAFT):
            raise
        # Name the user's file: a failed write names none, and the draft's name means nothing.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def refuse_overwrite(output: FilePath | None, inputs: Iterable[FilePath | None]) -> None:
    """Raise ValueError if ``output`` is one of ``inputs``, by any name. None is no file."""
    if output is None or not os.path.isfile(output):
        return
    for source in inputs:
        if source is not None and os.path.exists(source) and os.path.samefile(output, source):
            raise ValueError(
                f"writing {output} would overwrite the input {source}: choose another name"
            )


def _is_stream(path: FilePath) -> bool:
    if not os.path.exists(path):
        return False
    # /dev/stdout leads to a regular file when the shell redirects it, and must still be kept.
    descriptor = os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    if descriptor:
        sys.stdout.flush()
    return descriptor or not os.path.isfile(path)


@contextmanager
def _draft_of(path: FilePath) -> Iterator[BinaryIO]:
    target = Path(os.path.realpath(path))
    if target.exists():
        open(target, "ab").close()  # Renaming would get round a file's write protection.
    draft = target.with_name(_DRAFT + secrets.token_hex(8))
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
