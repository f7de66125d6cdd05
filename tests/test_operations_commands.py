"""A queue run through the commands: promise, route, predict, sample, monitor and a refit."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pgdefer.cli import main
from pgdefer.simulate import review_queue

READING = "--experts person_* --experts judge_* --classifier-column p_1"
LOGS = "--answers a0.csv a1.csv --gold gold.csv"


def command(line, capsys, status=0):
    capsys.readouterr()
    assert main([*line.split(), "--json"]) == status, capsys.readouterr().err
    out, err = capsys.readouterr()
    return json.loads(out) if out else err


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    """A folder with an export, its promise, and a week in which a judge has gone bad."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("secret"))
        old = review_queue(1200, rng=0)
        old.table.assign(label=old.labels).to_csv("export.csv", index_label="id")
        pd.Series(old.costs, name="cost").to_csv("roster.csv", index_label="worker")
        terms = "--max-error 0.02 --roster roster.csv --gold-cost 2 --rounds 2"
        assert main(f"promise export.csv {READING} {terms} -o m.json".split()) == 0

        new = review_queue(1500, judges=((0.93, 0), (0.91, 0), (0.55, 0)), rng=1)
        week = new.table.rename("secret-{}".format)
        truth = pd.Series(new.labels, week.index)
        days = pd.Timestamp("2025-03-03") + pd.to_timedelta(np.arange(1500) // 300, "D")
        sites = np.where(np.arange(1500) < 3, "secret-site", "north")
        week[["p_1"]].assign(day=days, site=sites).to_csv("week.csv", index_label="id")
        given = ["m.json", "week.csv"]
        for name in "a0.csv", "a1.csv":
            assert main(["route", *given, "-o", name]) == 0
            asked = pd.read_csv(name)
            said = [week.at[pair] for pair in zip(asked.task, asked.worker, strict=True)]
            asked.assign(label=said).to_csv(name, index=False)
            given += ["--answers", name]
        assert main(["sample", *given, "--size", "300", "-o", "gold.csv"]) == 0
        drawn = pd.read_csv("gold.csv")
        drawn.assign(label=truth[drawn.task].to_numpy()).to_csv("gold.csv", index=False)
    return folder, truth


@pytest.fixture
def truth(logged, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(logged[0], tmp_path / "secret"))
    return logged[1]


def test_route_and_predict_follow_the_policy_and_refuse_what_would_break_it(truth, capsys):
    given = "m.json week.csv --answers a0.csv --answers a1.csv"
    assert command(f"route {given}", capsys)["questions"] == []
    decided = pd.DataFrame(command(f"predict {given}", capsys)["decisions"])
    handed_on = decided.task[decided.decision.isna()]
    assert len(handed_on) == len(pd.read_csv("gold.csv")) - 300 > 0
    assert (pd.read_csv("gold.csv", index_col="task").gold_chance[handed_on] == 1).all()
    for line in f"route {given} --total 5", f"predict {given} --threshold 0.9":
        assert "--no-promise" in command(line, capsys, 2)
        command(f"{line} --no-promise", capsys)
    assert "would be lost" in command(f"sample {given} --size 9 -o gold.csv", capsys, 2)


def test_monitor_raises_the_alarm_and_its_page_names_no_case(truth, capsys):
    decided = command("predict m.json week.csv --answers a0.csv --answers a1.csv", capsys)
    decisions = pd.DataFrame(decided["decisions"]).set_index("task").decision
    wrong = decisions.notna() & (decisions != truth.astype(str))
    truth[wrong].rename("label").to_csv("appeals.csv", index_label="task")
    line = f"monitor {Path.cwd()}/m.json week.csv --time day --group site --report r.html {LOGS}"
    found = command(f"{line} appeals.csv", capsys, 3)
    assert (found["changed"], len(found["trend"])) == (["judge_3"], 5)
    assert found["promise"] in ("broken", "in doubt")
    assert (
        found["estimates"]["error_rate"]["low"]
        < wrong.mean()
        < found["estimates"]["error_rate"]["high"]
    )
    assert found["estimates"] == command(f"monitor m.json week.csv {LOGS}", capsys, 3)["estimates"]
    assert "judge_3" in (page := Path("r.html").read_text("utf-8"))
    assert "secret" not in page + Path("m.json").read_text()


def test_a_refit_on_the_logs_knows_the_change_and_the_new_policy_avoids_it(truth, capsys):
    experts = command(f"fit export.csv week.csv {READING} -o n.json {LOGS}", capsys)["experts"]
    assert pd.DataFrame(experts).set_index("expert").estimated_error["judge_3"] > 0.3
    command(f"monitor n.json week.csv {LOGS}", capsys)
    terms = "--max-error 0.03 --roster roster.csv --gold-cost 2 --rounds 2"
    for logs in LOGS, LOGS.removesuffix(" --gold gold.csv"):
        command(f"promise export.csv week.csv {READING} {terms} -o n.json {logs}", capsys)
        assert "judge_3" not in command("route n.json week.csv", capsys)["load"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("task,label / secret-1,1 / secret-1,0", "has two labels"),
        ("task,gold_chance,label / secret-1,5,1", "at most 1"),
        ("task,verdict / secret-1,1", "needs the columns task and label"),
        ("task,label / secret-1,maybe", "'maybe'"),
    ],
)
def test_bad_gold_is_named(truth, capsys, rows, message):
    Path("bad.csv").write_text(rows.replace(" / ", "\n"))
    assert message in command("monitor m.json week.csv --answers a0.csv --gold bad.csv", capsys, 2)


def test_logs_are_not_joined_to_cases_whose_ids_repeat(truth, capsys):
    shutil.copy("week.csv", "again.csv")
    line = f"fit export.csv week.csv again.csv {READING} -o n.json {LOGS}"
    assert "two cases have the id" in command(line, capsys, 2)


def test_an_old_model_file_gives_estimates_and_says_what_it_cannot(capsys):
    folder = Path(__file__).parent / "fixtures" / "format-2"
    found = command(f"monitor {folder}/model.json {folder}/cases.csv", capsys)
    assert 0 < found["stated_error"] < 1
    assert any("fit it again" in note for note in found["notes"])
