"""``pgdefer evaluate`` and its report."""

import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pgdefer.evaluation import assessment
from pgdefer.evaluation.cross_validation import splits
from pgdefer.model.cases import Cases
from pgdefer.model.routing import Limits
from pgdefer.operations.replay import Deployment
from pgdefer.tables import read_table
from tests.test_commands import WIDE, cases_frame, run  # noqa: F401
from tests.test_max_gap import panel

# ruff: noqa: F811


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.addresses = set(), "", []
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_repeats_do_not_narrow_an_interval_and_unordered_classes_are_named(run):
    result = run("evaluate", *WIDE, "--folds", 2, "--repeats", 2, "--json")
    majority = result["methods"]["majority"]
    expected = stats.binomtest(round(240 * majority["accuracy"]), 240).proportion_ci(
        method="wilson"
    )
    assert majority["accuracy_interval"] == pytest.approx(expected, abs=1e-3)
    lead = result["methods"]["pgdefer"]["accuracy"] - majority["accuracy"]
    assert result["differences"]["majority"]["accuracy"] == pytest.approx(lead)
    assert result["positive"] is None
    assert list(majority["classes"]) == ["keep", "remove"]
    assert "false_positive_rate" not in majority
    assert np.sum(result["confusion"]) == 240


def test_the_figure_under_limits_is_that_of_an_actual_fit_route_and_predict(run):
    frame, model = cases_frame(), ["--positive", "remove", "--features", "length"]
    long = frame.melt("id", [f"E{j}" for j in range(5)], "worker", "label_")
    long = long[long.label_ != ""].set_axis(["task", "worker", "label"], axis=1)
    long[["task", "worker"]].to_csv("voted.csv", index=False)
    Path("roster.csv").write_text("worker,capacity\nE0,40\nE1,60\nE3,20\n")
    limits = ["--total", 100, "--roster", "roster.csv"]
    result = run("evaluate", *WIDE, *model, *limits, "--folds", 2, "--json")

    Path("roster.csv").write_text("worker,capacity\nE0,20\nE1,30\nE3,10\n")
    cases, right = Cases.of(read_table("cases.csv", experts="E*", positive="remove")), []
    n_asked = 0
    for training, rows in splits(cases, 2, 1, 0):
        test = frame.iloc[rows]
        frame.iloc[training].to_csv("training.csv", index=False)
        test[["id", "length"]].to_csv("new.csv", index=False)
        long[long.task.isin(test.id)][["task", "worker"]].to_csv("voted.csv", index=False)
        run("fit", "training.csv", "--experts", "E*", *model, "-o", "m.json")
        staff = "--roster", "roster.csv", "--available", "voted.csv"
        asked = run("route", "m.json", "new.csv", "--total", 50, *staff, "--json")["questions"]
        n_asked += len(asked)
        long.merge(pd.DataFrame(asked)[["task", "worker"]]).to_csv("answers.csv", index=False)
        said = run("predict", "m.json", "new.csv", "--answers", "answers.csv", "--json")
        right.extend(test.label == [row["decision"] for row in said["decisions"]])
    assert result["methods"]["pgdefer"]["accuracy"] == pytest.approx(np.mean(right))
    assert result["questions_per_case"] == pytest.approx(n_asked / 240)
    assert result["methods"]["pgdefer, every vote"]["accuracy"] > np.mean(right)


def test_only_the_available_are_asked(run):
    pd.DataFrame({"task": cases_frame().id[:30], "worker": "E1"}).to_csv("some.csv", index=False)
    result = run("evaluate", *WIDE, "--available", "some.csv", "--folds", 2, "--json")
    assert result["questions_per_case"] * 240 == pytest.approx((cases_frame().E1[:30] != "").sum())


def test_the_folds_share_out_a_total_and_small_capacities_exactly():
    whole, edges = Deployment(Limits(total=7), capacity=np.array([1, 2, 3, 0.0])), np.arange(6) / 5
    parts = [whole.part(None, *edges[i : i + 2]) for i in range(5)]
    assert sum(part.limits.total for part in parts) == 7
    assert sum(part.capacity for part in parts).tolist() == [1, 2, 3, 0]


@pytest.mark.usefixtures("few_replays")
def test_the_report_is_one_page_on_which_names_stay_text(run):
    X, y, groups = panel(500, 0)
    X = X.rename(columns={"E0": "E<script>alert(1)</script>", "E1": "E{{7*7}}\u202e"})
    X.assign(label=y, site=np.array(["<b>", "a & b"])[groups]).to_csv("<i>.csv", index=False)
    options = "--features", "proxy", "--group", "site", "--max-gap", 0.03, "--folds", 2
    result = run("evaluate", "<i>.csv", "--experts", "E*", *options, "--report", "r.html", "--json")
    page = Page("r.html")
    assert not page.tags & {"script", "b", "i", "link"}
    assert len(page.addresses) == 3
    assert all(address.startswith("data:image/svg+xml") for address in page.addresses)
    for text in (
        "E<script>alert(1)</script>",
        "E{{7*7}}\\u202e",
        "<b>",
        "a & b",
        "<i>.csv",
        "SHA-256",
    ):
        assert text in page.text
    for text in *result["conclusion"], f"{result['agreement']['alpha']:.3f}":
        assert text in page.text
    widest = [max(g["gap"] for g in point["gaps"].values()) for point in result["trade_off"]]
    assert widest[-1] < widest[0] / 2
    assert "pgdefer unbounded" in result["differences"]


def test_without_gold_nothing_is_said_of_accuracy(run):
    cases_frame().drop(columns="label").to_csv("cases.csv", index=False)
    shown = run("evaluate", *WIDE, "--group", "site", "--folds", 2, "--report", "r.html").out
    for text in shown, Page("r.html").text:
        assert "cannot be measured" in text
        assert "Krippendorff" in text
        assert not re.search("Accuracy|correctly|Confusion", text)


def test_many_classes_many_groups_and_some_gold(run):
    X, y, _ = panel(900, 0, n_classes=5)
    gold = np.where(np.arange(900) % 3, y, np.nan)
    X.assign(label=gold, site=np.arange(900) // 2).to_csv("many.csv", index=False)
    options = "--group", "site", "--folds", 2, "--miss-cost", "4=3", "--report", "r.html"
    shown = run("evaluate", "many.csv", "--experts", "E*", *options).out
    assert "all cases (600)" in shown
    assert "438 smaller groups" in shown
    assert "too few cases to compare" in Page("r.html").text


def test_workers_give_the_same_result(run, monkeypatch):
    results = []
    for count in 1, 3:
        monkeypatch.setattr(assessment, "thread_count", lambda count=count: count)
        results.append(run("evaluate", *WIDE, "--text", "text", "--folds", 3, "--json"))
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--report", "cases.csv"], "overwrite the input"),
        (["--report", "report.pdf"], "name it .html"),
        (["--max-gap", "0.02"], "needs --group"),
        (["--max-gap", "2", "--group", "site"], "share below 1"),
        (["--max-gap", "fp=0.02", "--group", "site"], "--positive"),
        (["--use-group", "--group", "site"], "needs --max-gap"),
        (["--rounds", "0"], "rounds must be"),
        (["--total", "-1"], "negative"),
    ],
)
def test_a_mistake_is_named(run, options, cause):
    assert cause in run("evaluate", *WIDE, *options, status=2).err
