"""What the readers make of labels, votes and columns."""

import argparse
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pgdefer.cli.table_options import add_table_options, table_from
from pgdefer.tables import read_availability, read_roster, read_table

NAN = np.nan
NEW = {"need_labels": False, "classes": ("ham", "spam"), "known_experts": ["Ann", "Bo"]}


@pytest.mark.parametrize(
    ("no", "yes", "none"),
    [
        ("0", "1", ""),
        ("-1", "+1", "-"),
        ("0.0", "1.0", "NA"),
        (" No", "YES ", "N/A"),
        ("FALSE", "true", "nan"),
        ("Ham", "spam", "#N/A"),
    ],
)
def test_spellings_of_votes(save, no, yes, none):
    path = save(f"label,e1,e2 / ham,{no},{yes} / SPAM,{none},{no} / Ham,{yes},{none} / ham,,")
    table = read_table(path, experts="e*", positive="Spam")
    assert table.classes == ("ham", "SPAM")
    assert table.labels.tolist() == [0, 1, 0, 0]
    assert_array_equal(table.votes.to_matrix(), [[0, 1], [NAN, 0], [1, NAN], [NAN, NAN]])
    assert len(table.notes) == (no == "-1")


@pytest.mark.parametrize(
    ("labels", "positive", "classes", "codes"),
    [
        ("1.0 0 1", None, ("0", "1"), [1, 0, 1]),
        ("1 -1 1", None, ("-1", "1"), [1, 0, 1]),
        ("Yes No Yes 1", None, ("No", "Yes"), [1, 0, 1, 1]),
        ("yes yes", None, ("no", "yes"), [1, 1]),
        ("1 0 1", "no", ("1", "0"), [0, 1, 0]),
        ("2 1 2", None, ("1", "2"), [1, 0, 1]),
        ("b a b", None, ("a", "b"), [1, 0, 1]),
        ("toxic non-toxic toxic", None, ("non-toxic", "toxic"), [1, 0, 1]),
        ("not_hate hate", None, ("not_hate", "hate"), [0, 1]),
        ("a b", None, ("a", "b"), [0, 1]),
        ("b a", None, ("a", "b"), [1, 0]),
        ("F M F", "f", ("M", "F"), [1, 0, 1]),
    ],
)
def test_the_order_of_the_classes(save, labels, positive, classes, codes):
    path = save("label,e / " + " / ".join(f"{label},{label}" for label in labels.split()))
    table = read_table(path, experts="e", positive=positive)
    assert (table.classes, table.labels.tolist()) == (classes, codes)
    assert table.votes.to_matrix()[:, 0].tolist() == codes
    guessed = positive is None and labels[0] in "2ab"
    assert table.positive_known != guessed


@pytest.mark.parametrize(
    ("no", "yes", "positive", "expected"),
    [("0", "1", None, [0.25, 1]), ("0", "1", "0", [0.75, 0]), ("1", "2", "2", [0.25, 1])],
)
def test_probabilities(save, no, yes, positive, expected):
    path = save(f"label,e,p / {no},0.25,25% / {yes},1,1.0")
    table = read_table(path, experts="e", classifier_column="p", positive=positive)
    assert table.classifier[:, 1].tolist() == table.votes.to_matrix()[:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("label,e / 0,1 /  / 1,maybe", {}, "t.csv: row 4, column 'e' holds 'maybe'"),
        ("label,e / a,a / b,a / c,a", {"classes": "ab"}, "row 4, column 'label' holds 'c'"),
        ("label,e / 0,1 / 1,2", {}, "row 3, column 'e' holds '2'"),
        ("label,e / 0,1 / 0,1 / 1,1 / 1,1 / 0.5,1", {}, "row 6, column 'label' holds '0.5'"),
        ("label,e,e2 / 0,0,1 / 1,1,-1", {}, "row 3, column 'e2' holds '-1', but row 2"),
        ("label,e / no,no / yes,-1", {}, "-1 may be a class or no answer"),
        ("label,e / 0,1 / 1,1 / -1,1", {}, "-1 may be a class or no answer"),
        ("label,e / a,1 / b,0", {}, "say with --positive"),
        ("label,e / a,a / b,-1", {"positive": "a"}, "holds '-1', which is neither"),
        ("label,e / 1,1 / 2,0", {"positive": "2"}, "holds '0', which is neither"),
        ("label,e / no,yes / odd,yes", {"positive": "no"}, "holds 'yes', which is neither"),
        ("label,e / a,a / b,b", {"positive": "c"}, "--positive 'c' is not a class"),
        ("label,e / a,a", {}, "add cases of the other class"),
        ("label,e,E / 0,1,1", {}, "2 columns are named"),
        ("gold,e / 0,1", {"label": "label"}, "no column 'label' among 'gold', 'e'"),
        ("label,x / 0,1", {}, "--experts 'e*' matches none of 'label', 'x'"),
        ("label,x / 0,1", {"experts": None}, "give --experts"),
        ("label,x / 0,1", {"experts": "*"}, "'label', which is the label column"),
        ("label,e,eg / 0,1,1", {"group": "eg"}, "'eg', which is the group column"),
        ("label,e / 0,1", {"features": "l*"}, "--features takes in 'label'"),
        ("label,e,g / 0,1,1", {"features": "g", "group": "G"}, "--features takes in 'g'"),
        ("label,e / 0,1", {"features": "e"}, "--features takes in the votes of 'e'"),
        ("label,e / 0,1", {"classifier_column": "label"}, "which is the label column"),
        ("label,e,p / 0,1,", {"classifier_column": "p"}, "row 2, column 'p' is blank"),
        ("label;e;x / 0;1;1.234", {"features": "x"}, "give --decimal"),
        ('label,e,x / 0,1,"1,234"', {"features": "x"}, "give --decimal"),
        ("label,e,x / 0,1,1e999", {"features": "x"}, "too large"),
        ("label,e,x / 0,1,old", {"features": "x", "categorical": []} | NEW, "needs a number"),
        ("id,label,e / ,0,1", {}, "row 2, column 'id' is blank"),
        ("id,e / 1,ham / 1,ham", NEW, "give each case its own id"),
        ("e / eggs", NEW, "neither 'ham' nor 'spam'"),
        ("task,worker,label / 1,e,0", {"label": "label"}, "give --truth"),
        ("task,worker / 1,Ann", NEW | {"experts": None}, "no column 'label'"),
    ],
)
def test_mistakes_are_named(save, rows, options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read_table(save(rows), **{"experts": "e*"} | options)


@pytest.mark.parametrize(
    ("cells", "decimal", "numbers"),
    [
        ("1,5 | 1.234 | -", None, [1.5, 1234, NAN]),
        ("1.5 | 1,234 | 2e3", None, [1.5, 1234, 2000]),
        ("0,125 | 1 200,5 € | \u22123", None, [0.125, 1200.5, -3]),
        ("(2.5) | 4- | $3 | 50%", None, [-2.5, -4, 3, 0.5]),
        ("1.234 | 5", "point", [1.234, 5]),
        ("1.234 | 5", "comma", [1234, 5]),
    ],
)
def test_numeric_features(save, cells, decimal, numbers):
    path = save("label;e;x / " + " / ".join(f"1;1;{cell}" for cell in cells.split("|")))
    table = read_table(path, experts="e", features="x", decimal=decimal)
    assert_array_equal(table.features["x"], numbers)


def test_groups_categories_and_what_is_set_aside(save):
    path = save(
        "Label,e[1],G,kids,zip / 0,0,NA,1,01 / ,1,EU,1,02 /  / 1,1,na,3+,02 / 1,1,,,1.0 / "
        "1,,1.0,1,1"
    )
    options = {"experts": "e[1]", "features": ["kids", "zip"]}
    table = read_table(path, group="g", categorical=["k*", "zip"], **options)
    assert table.ids.tolist() == ["1", "2", "4", "5", "6"]
    assert table.labels.tolist() == [0, -1, 1, 1, 1]
    assert table.groups.tolist() == ["NA", "EU", "NA", "(blank)", "1"]
    assert table.features["kids"].astype(object).fillna("").tolist() == ["1", "1", "3+", "", "1"]
    assert table.features["zip"].tolist() == ["01", "02", "02", "1", "1"]
    assert table.columns == {"label": "Label", "group": "G"}
    assert table.notes == [
        "t.csv: skipped 1 row with nothing to read (first: row 4).",
        "t.csv: column 'Label' has no true label for 1 of 5 cases.",
        "t.csv: put 1 case with no 'G' in the group (blank).",
        "t.csv: merged 1 spelling in column 'G' (first: 'na' into 'NA').",
    ]
    with pytest.raises(ValueError, match=r"row 5, column 'kids' holds '3\+', among numbers"):
        read_table(path, **options)


def test_the_long_form(save):
    votes = save(
        "Task,Worker,Label / 007,Ann,1 / 007,Bo,1 / 007,ann,0 / 7,Bo,0 / 7,Bo,0 / 7,Ann, / "
        "x,Cy,1 / x,Bo,1 / y,Bo,1 / Q,Ann,1"
    )
    truth = save("task,label,g / 7,0,a / 007,1,b / lone,1,a / y,,a / 7,0,a / q,1,b", "truth.csv")
    table = read_table(votes, truth=truth, group="g")
    assert table.ids.tolist() == ["7", "007", "lone", "y", "q", "x"]
    assert table.experts == ["Ann", "Bo", "Cy"]
    assert_array_equal(
        table.votes.to_matrix().T,
        [[NAN, 0.5, NAN, NAN, 1, NAN], [0, 1, NAN, 1, NAN, 1], [NAN, NAN, NAN, NAN, NAN, 1]],
    )
    assert table.labels.tolist() == [0, 1, 1, -1, 1, -1]
    assert table.groups.tolist() == [*"abaab", "(blank)"]
    assert table.notes[:-1] == [
        "truth.csv: skipped 1 row repeating a task (first: row 6).",
        "t.csv: ignored case, spacing and .0 to match the task in 1 row (first: row 11).",
        "t.csv: kept 1 task missing from truth.csv (first: 'x').",
        "t.csv: merged 1 spelling in column 'Worker' (first: 'ann' into 'Ann').",
        "truth.csv: column 'label' has no true label for 2 of 6 cases.",
        "t.csv: skipped 1 row with no vote (first: row 7).",
        "t.csv: merged 2 repeated (task, worker) pairs into one vote each; the 1 whose answers "
        "differ got their mean.",
    ]
    assert read_table(votes, truth=truth, experts="b*").experts == ["Bo"]


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ("task,label / 1,0 / 1,1", "rows 2 and 3 are both task '1' but differ in column 'label'"),
        ("task,label / 01,0", "its tasks ('1') are none of the cases ('01')"),
        ("item,label / 1,0", "no column 'task'"),
    ],
)
def test_mistakes_in_the_truth(save, truth, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read_table(save("task,worker,label / 1,a,0"), truth=save(truth, "truth.csv"))


def test_a_sparse_crowd_stays_sparse(save):
    n = 20_000
    votes = save("task,worker,label / " + " / ".join(f"{i},w{i},{i % 2}" for i in range(n)))
    table = read_table(votes, **NEW)
    assert (table.votes.shape, table.votes.layout) == ((n, n), "sparse")
    assert_array_equal(table.votes.triples()[2], np.arange(n) % 2)


def test_new_cases(save):
    table = read_table(save("id,BO ,Cy,job / a,1,0,worker / b,no,1,task"), features=["job"], **NEW)
    assert (table.experts, table.labels, table.classes) == (["Bo"], None, ("ham", "spam"))
    assert table.votes.to_matrix().tolist() == [[1], [0]]
    assert "ignored 1 column not needed here ('Cy')" in table.notes[0]

    table = read_table(save("text / a;b;c / d|e;f"), text="text", **NEW)
    assert (table.votes.shape, table.text) == ((2, 0), ["a;b;c", "d|e;f"])

    table = read_table(save("Cy,Di / 1,0 / 0,1"), **NEW | {"known_experts": ["0", "1"]})
    assert table.votes.shape == (2, 0)

    votes = save("task,worker,label / b,ann,spam / a,Cy,spam")
    table = read_table(votes, **NEW)
    assert (table.ids.tolist(), table.experts) == (["b", "a"], ["Ann", "Cy"])
    table = read_table(votes, truth=save("task,text / a,x / b,y", "u.csv"), text="text", **NEW)
    assert_array_equal(table.votes.to_matrix(), [[NAN, 1], [1, NAN]])


def test_availability(save):
    path = save("task;worker / b;cy / a;BO / b;Ann / a;Bo / z;Di")
    case, expert, names, notes = read_availability(path, np.array(["a", "b"]), ["Ann", "Bo"])
    assert (case.tolist(), expert.tolist(), names) == ([0, 1, 1], [1, 0, 2], ["Ann", "Bo", "cy"])
    assert [note.split()[1] for note in notes] == ["set", "the", "skipped"]


def test_roster(save):
    roster = read_roster(save("Worker;Capacity;Cost / bo;;0,5 / Cy;3;2"), ["Ann", "Bo"])
    assert roster.experts == ["Bo", "Cy"]
    assert (roster.capacity.tolist(), roster.cost.tolist()) == ([np.inf, 3], [0.5, 2])
    roster = read_roster(save("worker,capacty / Ann,1"), ["Ann"])
    assert (roster.capacity, roster.cost) == (None, None)
    assert "ignored 'capacty'" in roster.notes[0]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("worker,capacity / a,1.5", "row 2, column 'capacity' holds '1.5'"),
        ("worker,capacity / a,-1", "holds '-1'"),
        ("worker,capacity / a,lots", "holds 'lots'"),
        ("worker,cost / a,1 / b,", "row 3, column 'cost' is blank"),
        ("worker,capacity / a,1 / Total,1 / b,1", "row 3, column 'worker' holds 'Total'"),
        ("worker / a / b / A", "rows 2 and 4 are both worker 'a'"),
    ],
)
def test_mistakes_in_a_roster(save, rows, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read_roster(save(rows), [])


def test_command_line_options(save):
    path = save("key,gold,Ann,Bo / k,spam,1,0 / l,ham,0,0")
    parser = argparse.ArgumentParser()
    add_table_options(parser)
    flags = [
        "--label",
        "gold",
        "--experts",
        "ann",
        "--experts",
        "b*",
        "--id",
        "key",
        "--positive",
        "spam",
    ]
    table = table_from(parser.parse_args([path, *flags]))
    assert (table.ids.tolist(), table.experts) == (["k", "l"], ["Ann", "Bo"])

    parser = argparse.ArgumentParser()
    add_table_options(parser, new_cases=True)
    table = table_from(parser.parse_args([path]), classes=("a", "b"), known_experts=["Bo"])
    assert (table.labels, table.experts) == (None, ["Bo"])


def test_real_tables(real_data):
    table = read_table(
        real_data / "mturk_offensive.csv", label="True Label", experts="Expert *", group="Dialect"
    )
    assert (table.votes.shape, table.votes.n_votes) == ((1471, 176), 12408)
    majority = np.nanmean(table.votes.to_matrix(), axis=1) > 0.5
    assert round((majority == table.labels).mean(), 3) == 0.868
    table = read_table(real_data / "rte/votes.csv", truth=real_data / "rte/truth.csv")
    assert (table.votes.shape, table.notes) == ((800, 164), [])
