import io
import json
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pgdefer
from pgdefer.cli import main
from pgdefer.evaluation import cross_validation as evaluation
from pgdefer.solvers import auditing, verification
from pgdefer.tables import read_table
from tests.panels import calibrated, independent

WIDE = ["cases.csv", "--experts", "E*"]


def cases_frame(n=240):
    panel, rng = (
        pgdefer.simulate.biased_panel(n, (2, 3), difficulty=0.2, rng=3),
        np.random.default_rng(0),
    )
    names = np.array(["keep", "remove"])
    votes = np.where(rng.random((n, 5)) < 0.8, names[panel.votes.to_matrix().astype(int)], "")
    hint = np.where(rng.random(n) < 0.8, panel.labels, 1 - panel.labels)
    return pd.DataFrame(votes, columns=[f"E{j}" for j in range(5)]).assign(
        id=[f"{i:03}" for i in range(n)],
        label=names[panel.labels],
        site=np.array(["north", "south"])[panel.groups],
        text=np.char.add(
            np.array(["a kind note", "a rude note"])[hint], np.array([" hey", " yo"])[panel.groups]
        ),
        length=(hint + rng.normal(size=n)).round(2),
        kind=rng.choice(["post", "reply"], n),
    )


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command beside ``cases.csv``, and returns its standard output and error."""
    monkeypatch.chdir(tmp_path)
    cases_frame().to_csv("cases.csv", index=False)

    def command(*arguments, status=0):
        found = main(list(map(str, arguments)))
        output = capsys.readouterr()
        assert found == status, output.err
        return json.loads(output.out) if "--json" in arguments else output

    return command


def test_verify_runs_the_simulated_panel_and_a_table(run):
    assert "pgd: all" in run("verify").out
    assert Path("pgdefer-verify.png").read_bytes().startswith(b"\x89PNG")
    report = run(
        "verify", *WIDE, "--positive", "remove", "--coding", "paper", "--ridge", 0.1, "--json"
    )
    table = read_table("cases.csv", experts="E*", positive="remove")
    optimum = pgdefer.solve(
        pgdefer.Problem(table.votes, table.labels, coding="paper", ridge=0.1)
    ).objective
    assert [s["objective"] for s in report["solvers"].values()] == pytest.approx(
        [optimum] * 4, abs=1e-6
    )


def test_verify_tells_a_finding_from_a_failure(run, monkeypatch):
    monkeypatch.setattr(verification, "CVXPY_MAX_CASES", 10)
    shown = run("verify", "--max-iter", 30).out
    assert "steps ran out" in shown
    assert "cvxpy was skipped" in shown
    with monkeypatch.context() as patch:
        patch.setitem(auditing.RATES, "pgd", lambda *given: pgdefer.bounds.pgd(*given) / 100)
        assert "FAILED: pgd broke its bound" in run("verify", "--max-iter", 30, status=1).out
    honest = verification.solve_quietly
    monkeypatch.setattr(
        verification, "solve_quietly", lambda *a, **k: replace(honest(*a, **k), gap=0.0)
    )
    assert "more than its gap" in run("verify", "--max-iter", 30, status=1).out


def test_evaluate_counts_rightly_in_both_forms(run):
    frame, options = (
        cases_frame(),
        ["--positive", "remove", "--group", "site", "--text", "text", "--folds", 3, "--json"],
    )
    methods = run("evaluate", *WIDE, *options)["methods"]
    votes = frame.filter(regex="^E")
    flagged = (votes == "remove").sum(axis=1) > (votes == "keep").sum(axis=1)
    innocent = (frame.label == "keep") & (frame.site == "south")
    assert methods["majority"]["accuracy"] == pytest.approx(
        np.mean(flagged == (frame.label == "remove"))
    )
    assert methods["majority"]["groups"]["south"]["false_positives"] == flagged[innocent].sum()
    assert methods["majority"]["groups"]["south"]["false_positive_rate"] == pytest.approx(
        flagged[innocent].mean()
    )
    assert methods["pgdefer"]["accuracy"] > methods["classifier"]["accuracy"] > 0.7
    long = frame.melt("id", votes.columns, "worker", "vote").set_axis(
        ["task", "worker", "label"], axis=1
    )
    long.to_parquet("votes.parquet")
    frame[["id", "label", "site", "text"]].rename(columns={"id": "task"}).to_excel(
        "truth.xlsx", index=False
    )
    assert run("evaluate", "votes.parquet", "--truth", "truth.xlsx", *options)["methods"] == methods


def test_nothing_is_learnt_from_a_test_fold(run):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.integers(0, 2, (200, 150))).add_prefix("E")
    noise.assign(
        label=rng.integers(0, 2, 200), text=[rng.bytes(20).hex() for _ in range(200)]
    ).to_csv("noise.csv", index=False)
    report = run(
        "evaluate", "noise.csv", "--experts", "E*", "--text", "text", "--folds", 3, "--json"
    )
    assert max(method["accuracy"] for method in report["methods"].values()) < 0.6


def test_copied_labels_are_pointed_out():
    votes = np.random.default_rng(0).integers(0, 2, (100, 3))
    for labels, source in (
        (votes.sum(axis=1) > 1, "majority"),
        (votes[:, 1], "'b'"),
        (votes.sum(axis=1) % 2, None),
    ):
        notes = evaluation.copied_labels(
            evaluation.Cases(
                votes=pgdefer.Votes.from_matrix(votes),
                experts=list("abc"),
                labels=labels.astype(int),
            )
        )
        assert [source in note for note in notes] == ([True] if source else [])


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--text", "text", "--group", "site", "--gate", "group", "--fairness", "minimax"],
        [
            "--features",
            "length",
            "--features",
            "kind",
            "--gate",
            "learnt",
            "--regions",
            2,
            "--joint",
            "--dropout",
            0.2,
        ],
    ],
)
def test_fit_route_and_predict_go_round(run, options):
    frame = cases_frame()
    run("fit", *WIDE, "--budget", 2, "--positive", "remove", "-o", "model.json", *options)
    frame[["id", "text", "length", "kind"]].rename(columns=str.upper).to_csv("new.csv", index=False)
    load = run("route", "model.json", "new.csv", "--capacity", 200, "-o", "ask.csv", "--json")[
        "load"
    ]
    asked = pd.read_csv("ask.csv", dtype=str)
    assert load == asked.worker.value_counts().to_dict()
    assert max(load.values()) <= 200
    assert asked.task.value_counts().max() == 2
    answers = frame.set_index("id").stack()[list(zip(asked.task, asked.worker, strict=True))]
    asked.assign(label=answers.to_numpy()).to_csv("back.csv", index=False)
    decided = pd.read_csv(
        io.StringIO(run("predict", "model.json", "back.csv", "--truth", "new.csv").out),
        dtype={"task": str},
    )
    assert decided.task.tolist() == frame.id.tolist()
    assert np.mean(decided.decision == frame.label) > frame.label.value_counts(normalize=True).max()
    wide = pd.read_csv("back.csv", dtype=str).pivot(index="task", columns="worker", values="label")
    frame[["id", "text", "length", "kind"]].join(wide, on="id").to_csv("wide.csv", index=False)
    again = pd.DataFrame(run("predict", "model.json", "wide.csv", "--json")["decisions"])
    assert again.probability.tolist() == pytest.approx(decided.probability.tolist())
    strict = run(
        "predict", "model.json", "back.csv", "--truth", "new.csv", "--threshold", 0.9, "--json"
    )
    assert [row["decision"] == strict["positive"] for row in strict["decisions"]] == (
        decided.probability > 0.9
    ).tolist()


def test_route_follows_availability_and_the_roster(run):
    run("fit", *WIDE, "--budget", 1, "-o", "model.json")
    Path("new.csv").write_text("id\na\nb\nc\n")
    Path("free.csv").write_text("task,worker\na,E0\na,=1+1\nb,E0\nb,E1\nc,E4\n")
    Path("roster.csv").write_text("worker,capacity,cost\nE0,1,0\nE1,,9\n=1+1,,1\n")
    shown = run(
        "route", "model.json", "new.csv", "--available", "free.csv", "--roster", "roster.csv"
    )
    assert [row.rpartition(",")[0] for row in shown.out.split()] == [
        "task,worker",
        "a,'=1+1",
        "b,E0",
    ]
    assert "No question" in run("route", "model.json", "new.csv", "--capacity", 0).err


def test_cases_without_ids_go_round_by_row_number(run):
    run("fit", *WIDE, "--text", "text", "-o", "model.json")
    Path("new.csv").write_text("text\na kind note\na rude note\n")
    run("route", "model.json", "new.csv", "-o", "ask.csv")
    asked = pd.read_csv("ask.csv")
    asked.assign(label=asked.task.map({1: "keep", 2: "remove"}))[::-1].to_csv(
        "ask.csv", index=False
    )
    decided = run("predict", "model.json", "ask.csv", "--truth", "new.csv", "--json")["decisions"]
    assert [(row["task"], row["decision"]) for row in decided] == [("1", "keep"), ("2", "remove")]


def test_a_feature_is_found_in_another_unicode_form(run):
    run("fit", *WIDE, "--features", "length", "-o", "model.json")
    expected = run("predict", "model.json", "cases.csv", "--json")["decisions"]
    cases_frame().rename(columns={"length": "\uff4cength"}).to_csv("new.csv", index=False)
    assert run("predict", "model.json", "new.csv", "--json")["decisions"] == expected


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("gold", [300, 20, 0])
def test_the_commands_and_the_estimator_are_one_model(run, n_classes, gold):
    votes, y = independent(300, [0.9, 0.7, 0.7, 0.6], n_classes, present=0.7)
    x = votes.join(pd.DataFrame(calibrated(y, n_classes)).add_prefix("p_"))
    y, weights = np.where(np.arange(300) < gold, y, np.nan), np.linspace(0.5, 1, 300)
    x.assign(id=range(300), label=y, w=weights).to_csv("x.csv", index=False)
    options = ["--classifier-column", "p_*", "--weight", "w", "--miss-cost", "1=3"]
    fitted = run("fit", "x.csv", "--experts", "E*", *options, "-o", "fitted.json", "--json")
    model = pgdefer.DeferralClassifier("p_*", error_costs={1: 3}).fit(x, y, sample_weight=weights)
    assert (fitted["gap"] is None) == (gold == 0)
    model.save("saved.json")
    for path in "fitted.json", "saved.json":
        decided = pd.DataFrame(run("predict", path, "x.csv", "--json")["decisions"])
        np.testing.assert_allclose(decided.filter(like="p_"), model.predict_proba(x), atol=1e-6)
        assert decided.decision.astype(int).tolist() == model.predict(x).tolist()
        asked = pd.DataFrame(run("route", path, "x.csv", "--total", 40, "--json")["questions"])
        expected = model.route(x, total=40)
        assert asked.task.astype(int).tolist() == expected.case.tolist()
        assert asked.worker.tolist() == expected.expert.tolist()


def test_joint_training_heeds_fairness(run):
    for name, fairness in ("plain", []), ("fair", ["--fairness", "balanced_by_label"]):
        run(
            "fit",
            *WIDE,
            "--features",
            "length",
            "--joint",
            "--group",
            "site",
            *fairness,
            "-o",
            name,
        )
    plain, fair = (json.loads(Path(name).read_text())["model"] for name in ("plain", "fair"))
    assert plain["learners"]["classifier"] != fair["learners"]["classifier"]


def test_rounds_go_on_from_the_answers_and_lose_none(run):
    frame = cases_frame()
    run("fit", *WIDE, "--text", "text", "-o", "model.json")
    frame[["id", "text"]].to_csv("new.csv", index=False)
    votes, rounds, asked = frame.set_index("id").stack(), [], []
    for number in range(20):
        path = f"round{number}.csv"
        run("route", "model.json", "new.csv", "--total", 200, *rounds, "-o", path)
        questions = pd.read_csv(path, dtype=str)
        if questions.empty:
            break
        pairs = list(zip(questions.task, questions.worker, strict=True))
        questions.assign(label=votes[pairs].to_numpy()).to_csv(path, index=False)
        rounds, asked = [*rounds, "--answers", path], asked + pairs
    assert questions.empty
    assert 200 < len(asked) == len(set(asked)) < 240 * 5
    before = Path("round0.csv").read_bytes()
    assert (
        "would be lost" in run("route", "model.json", "new.csv", "-o", "round0.csv", status=2).err
    )
    assert Path("round0.csv").read_bytes() == before
    report = run("predict", "model.json", "new.csv", *rounds, "--explain", "why.csv", "--json")
    everyone = run("predict", "model.json", "cases.csv", "--json")
    decided, best = (pd.DataFrame(found["decisions"]) for found in (report, everyone))
    assert np.mean(decided.decision == best.decision) > 0.97
    reasons = pd.read_csv("why.csv").groupby("task").log_odds.sum()
    np.testing.assert_allclose(reasons, np.abs(np.log(decided.p_remove / decided.p_keep)))


def test_a_threshold_needs_a_positive_class_that_was_not_guessed(run):
    run("fit", *WIDE, "-o", "model.json")
    assert (
        "--positive" in run("predict", "model.json", "cases.csv", "--threshold", 0.9, status=2).err
    )


def test_names_stay_text_in_the_terminal(run):
    cases_frame().rename(columns={"E0": "E\x1b[31m[red]$x_$"}).to_csv("cases.csv", index=False)
    assert "E\\x1b[31m[red]$x_$" in run("fit", *WIDE, "-o", "model.json").out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["verify", "absent.csv", "--experts", "E*"], "absent.csv"),
        (["verify", "--experts", "E*"], "need a FILE"),
        (["verify", "--ridge", "-1"], "ridge must be"),
        (["verify", "--figure", "plot.txt"], "use .png"),
        (["evaluate", *WIDE, "--features", "l*"], "label"),
        (["evaluate", *WIDE, "--group", "site", "--features", "site"], "site"),
        (["evaluate", *WIDE, "--folds", "1"], "folds must be"),
        (["evaluate", *WIDE, "--figure", "cases.csv"], "overwrite the input"),
        (["fit", *WIDE, "-o", "./cases.csv"], "overwrite the input"),
        (["fit", *WIDE, "-o", "m", "--expert-table", "./m"], "two outputs"),
        (["fit", *WIDE, "-o", "absent/m"], "folder does not exist"),
        (["fit", *WIDE, "-o", "m", "--fairness", "minimax"], "needs --group"),
        (["fit", *WIDE, "-o", "m", "--gate", "learnt"], "needs text or features"),
        (["fit", *WIDE, "-o", "m", "--cost", "50"], "would ignore them all"),
        (["fit", *WIDE, "-o", "m", "--miss-cost", "10"], "must name one of the classes"),
        (["fit", *WIDE, "-o", "m", "--miss-cost", "remove=ten"], "needs a number"),
        (["predict", "cases.csv", "cases.csv"], "not a pgdefer model"),
        (["reproduce"], "name the data"),
    ],
)
def test_a_mistake_gets_a_message_and_harms_nothing(run, arguments, cause):
    before = Path("cases.csv").read_bytes()
    assert cause in run(*arguments, status=2).err
    assert Path("cases.csv").read_bytes() == before


def test_the_crowd_study_gives_the_posters_counts_and_beats_its_table(run, real_data):
    study = run(
        "reproduce", "--crowd", real_data / "mturk_offensive.csv", "--repeats", 1, "--json"
    )["crowd"]
    assert study["counts"] == {
        "majority_accuracy": pytest.approx(0.868, abs=5e-4),
        "better_on_non_aae": 92,
        "better_on_aae": 75,
    }
    assert (
        study["methods"]["pgdefer"]["accuracy"]
        > 0.92
        > study["methods"]["joint (paper)"]["accuracy"]
    )
    if find_spec("torch"):
        recipe, no_text, centred = (
            study["methods"][f"joint{variant} (notebook)"]["accuracy"]
            for variant in ("", ", no text", ", centred")
        )
        assert [recipe, no_text] == pytest.approx([0.85, 0.85], abs=0.03)
        assert centred < 0.8


def test_the_simulated_study_runs_on_any_posts(run):
    frame = cases_frame(500)
    posts = {
        "tweet": frame.text,
        "label": (frame.label == "remove") * 1,
        "aae": (frame.site == "south") * 1,
    }
    pd.DataFrame(posts).to_csv("posts.csv", index=False)
    methods = run("reproduce", "--tweets", "posts.csv", "--seeds", 1, "--json")["simulated"][
        "methods"
    ]
    assert (
        methods["1 question a post: pgdefer, gate"]["accuracy"]
        > methods["1 question a post: random"]["accuracy"] + 0.1
    )
    assert Path("pgdefer-reproduce.png").exists()
