"""The docs' examples run: every ``python`` block, and every ``pgdefer`` line of a ``sh`` block."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import pgdefer
from pgdefer.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs" / "example", tmp_path / "docs" / "example")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(code, names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if line.startswith("pgdefer "):
                status = int(line.partition("# exits with")[2] or 0)
                assert main(shlex.split(line, comments=True)[1:]) == status, line


def test_every_public_name_is_documented_and_every_link_leads_somewhere():
    text = "".join(page.read_text() for page in PAGES)
    for module in (pgdefer, pgdefer.committees, pgdefer.joint):
        assert [name for name in module.__all__ if not re.search(rf"\b{name}\b", text)] == []
    for page in PAGES:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
