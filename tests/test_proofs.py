import json
import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from hypothesis import strategies as st

from proofs_checks import manual, report
from proofs_checks.__main__ import main
from proofs_checks.algebra import follows, given
from proofs_checks.claims import CLAIMS
from proofs_checks.search import worst_ratio
from proofs_checks.verdicts import NOT_ESTABLISHED, PROVED, REFUTED, TESTED, Claim

ROOT = Path(__file__).parents[1]
CONTROLS = [
    pytest.param(check, control, id=f"{name}-{check.name}-{number}")
    for name, claim in CLAIMS.items()
    for check in claim.checks
    for number, control in enumerate(check.controls)
]


@pytest.mark.parametrize("name", CLAIMS)
def test_verdict_is_as_recorded(name):
    judgement = CLAIMS[name].judge(quick=True)
    assert judgement.as_recorded, report.as_text(judgement)
    assert json.loads(json.dumps(report.as_data([judgement])))["as_recorded"]


@pytest.mark.parametrize(("check", "control"), CONTROLS)
def test_control_is_rejected(check, control):
    assert not check.run(quick=True, **control).passed


def test_every_claim_file_is_run_and_the_manual_quotes_it():
    files = {path.stem for path in (ROOT / "proofs_checks/claims").glob("[a-z]*.py")}
    assert files == {name.replace("-", "_") for name in CLAIMS}
    stale = [path.name for path, text in manual.pages().items() if path.read_text() != text]
    assert not stale, "run python -m proofs_checks.manual"
    page = (ROOT / "docs/claims.md").read_text()
    assert sorted(re.findall("^### (.*)", page, re.MULTILINE)) == sorted(CLAIMS)


def test_the_manual_follows_a_changed_claim_and_keeps_its_proof():
    old = Claim("example", "It holds.", "Nothing.", PROVED)
    page = manual.with_claims("## A claim of your own\n", [old]).replace("## A", "Why.\n\n## A")
    page = manual.with_claims(page, [replace(old, assumptions=r"x \in [0, 1].")])
    assert page.endswith("> **Assumptions.** x \\in [0, 1].\n\nWhy.\n\n## A claim of your own\n")
    assert page.count("It holds.") == 1


@pytest.mark.parametrize(
    ("checks", "verdict"),
    [
        ([(TESTED, True, True), (PROVED, True, True)], PROVED),
        ([(TESTED, True, True), (PROVED, False, True)], TESTED),
        ([(TESTED, False, False), (PROVED, True, True)], NOT_ESTABLISHED),
        ([(REFUTED, True, True), (PROVED, True, True)], NOT_ESTABLISHED),
        ([], NOT_ESTABLISHED),
    ],
)
def test_verdict_is_no_stronger_than_its_evidence(checks, verdict):
    claim = Claim("example", "", "", PROVED)
    for evidence, decisive, passed in checks:
        claim.check(evidence, {}, decisive=decisive)(lambda passed=passed: passed)
    assert claim.judge().verdict == verdict


def test_a_negative_weight_proves_nothing():
    x = sp.Symbol("x", real=True)
    assert follows(x**2, squares=[(1, x)])
    assert not follows(-(x**2), squares=[(-1, x)])


def test_a_premise_is_named_and_printed_and_may_not_be_the_goal():
    x = sp.Symbol("x", real=True)
    assert not follows(2 * x - 2, (2, given("wishful", x - 1)))
    with pytest.raises(ValueError, match="say why"):
        follows(x, (1, x - 1), squares=[(1, 1)])
    claim = Claim("example", "", "", PROVED)
    claim.check(PROVED, {})(lambda: follows(x, (1, given("x is large", x - 1)), squares=[(1, 1)]))
    judgement = claim.judge()
    assert judgement.verdict == PROVED
    assert "given x is large: x - 1 >= 0" in report.as_text(judgement)


@pytest.mark.parametrize("ratio", [0.0, np.nan, 1.001])
def test_a_search_rejects_vacuous_undefined_and_excessive_ratios(ratio):
    assert not worst_ratio(lambda _: ratio, st.booleans()).passed


def test_command_prints_json_and_draws(capsys, tmp_path):
    assert main(["long-steps", "--json", "--figures", str(tmp_path)]) == 0
    assert json.loads(capsys.readouterr().out)["claims"]["long-steps"]["verdict"] == REFUTED
    assert [path.name for path in tmp_path.iterdir()] == ["claims-long-steps.png"]


def test_command_fails_when_a_verdict_changes(capsys, monkeypatch):
    name = "ordinary-sigmoid"
    monkeypatch.setitem(CLAIMS, name, replace(CLAIMS[name], recorded=PROVED))
    assert main([name]) == 1
    assert f"NOT AS RECORDED: {name}" in capsys.readouterr().out


def test_command_refuses_an_unknown_claim(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["no-such-claim"])
    assert "pgd-rate" in capsys.readouterr().err


OWN_CLAIM = """
import numpy as np
from proofs_checks import TESTED, Claim, Outcome
from proofs_checks.claims.pgd_rate import claim as borrowed

mine = Claim({name!r}, "2 is even.", "None.", recorded=TESTED)

@mine.check(TESTED, {{"number": {control}}})
def even(number=2):
    return Outcome(number % 2 == 0, {{"seen": np.arange(2), "why": "text"}})
"""


def test_command_judges_a_file_and_its_controls(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    path = tmp_path / "mine.py"
    path.write_text(OWN_CLAIM.format(name="mine", control=3))
    assert main([str(path), "--json"]) == 0
    assert list(json.loads(capsys.readouterr().out)["claims"]) == ["mine"]
    path.write_text(OWN_CLAIM.format(name="mine", control=4))
    assert main([str(path)]) == 1
    assert "controls that passed 1" in " ".join(capsys.readouterr().out.split())
    for text, cause in (
        (OWN_CLAIM.format(name="dropout", control=3), "two claims"),
        ("", "no Claim"),
    ):
        path.write_text(text)
        with pytest.raises(SystemExit, match="2"):
            main([str(path)])
        assert cause in capsys.readouterr().err
