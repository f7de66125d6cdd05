"""Finding the classes, and reading ratings and a classifier's columns against them."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pgdefer.tables import read_table

NAN = np.nan


def crowd(classes, n_gold, n=120, stray=None, share=0.0, seed=0):
    """Five raters, right four times in five, of whose votes a share are then replaced."""
    rng, classes = np.random.default_rng(seed), np.array(classes.split(), object)
    truth = np.arange(n) % classes.size
    wrong = rng.integers(classes.size, size=(n, 5))
    votes = classes[np.where(rng.random((n, 5)) < 0.8, truth[:, None], wrong)]
    if stray:
        votes.ravel()[rng.permutation(5 * n)[: max(1, int(5 * n * share))]] = stray
    frame = pd.DataFrame(votes).add_prefix("e")
    frame.assign(label=np.where(np.arange(n) < n_gold, classes[truth], "")).to_csv("c", index=False)
    return "c"


@pytest.mark.usefixtures("save")
@pytest.mark.parametrize("n_gold", [0, 2, 30, 120])
@pytest.mark.parametrize(
    "classes", ["0 1 2", "-2 -1 0 1 2", "2 10 33", "ant Bee cat", "c1 c10 c2", "A A+ A-"]
)
def test_the_classes_are_found_with_any_amount_of_gold(classes, n_gold):
    table = read_table(crowd(classes, n_gold), experts="e*")
    assert table.classes == tuple(classes.split())
    assert_array_equal(table.labels[:n_gold], np.arange(n_gold) % len(table.classes))
    assert (table.labels[n_gold:] == -1).all()


@pytest.mark.usefixtures("save")
@pytest.mark.parametrize("n_gold", [0, 4, 120])
@pytest.mark.parametrize(
    ("classes", "stray", "share"),
    [
        ("ham spam", "spma", 0),
        ("ham spam", "spamm", 0.03),
        ("ham spam", "spam,", 0.2),
        ("ham spam", "skip", 0.3),
        ("ham spam", "weiss nicht", 0.15),
        ("no yes", "can't tell", 0.2),
        ("cat dog fox", "?", 0.1),
        ("cat dog fox", "x", 0.1),
        ("0 1", "-1", 0.3),
        ("0 1", "2", 0.1),
        ("0 1 2", "-1", 0.1),
        ("1 2 3", "99", 0.1),
        ("1 2 3", "oops", 0.1),
    ],
)
def test_a_stray_is_refused_until_it_is_declared(classes, stray, share, n_gold):
    path = crowd(classes, n_gold, stray=stray, share=share)
    with pytest.raises(ValueError, match=f"holds .{re.escape(stray)}.,.*--missing"):
        read_table(path, experts="e*")
    table = read_table(path, experts="e*", missing=[stray])
    assert table.classes == tuple(classes.split())
    assert table.votes.n_votes == 600 - max(1, int(600 * share))
    assert stray in read_table(path, experts="e*", classes=[stray, *classes.split()]).classes


def test_a_slip_in_the_gold_is_refused(save):
    rows = ["cat,cat", "dog,dog"] * 10 + ["dgo,dog"]
    with pytest.raises(ValueError, match="row 22, column 'label' holds 'dgo'"):
        read_table(save(" / ".join(["label,e", *rows])), experts="e")


def test_gold_and_votes_that_count_from_different_numbers_are_refused(save):
    with pytest.raises(ValueError, match="--classes"):
        read_table(save(" / ".join(["label,e", *["1,0", "2,1", "3,2"] * 10])), experts="e")


@pytest.mark.parametrize("n_spam", [49, 51])
def test_frequencies_decide_nothing(save, n_spam):
    path = save(" / ".join(["label,e", *["spam,spam"] * n_spam, *["ham,ham"] * (100 - n_spam)]))
    table = read_table(path, experts="e")
    assert (table.classes, table.positive_known) == (("ham", "spam"), False)
    table = read_table(path, experts="e", positive="ham")
    assert (table.classes, table.positive_known) == (("spam", "ham"), True)


def test_too_many_classes_are_refused(save):
    with pytest.raises(ValueError, match="limit of 1,000 classes"):
        read_table(save(" / ".join(["e", *map(str, range(1001))])), experts="e")


def new_cases(path, fitted, **more):
    model = {"classes": fitted.classes, "known_experts": fitted.experts, "need_labels": False}
    return read_table(path, **model | fitted.reading | more)


@pytest.mark.parametrize(("used", "other"), [("0", "-1"), ("-1", "0")])
def test_a_no_that_the_model_never_saw_is_refused(save, used, other):
    fitted = read_table(save(f"label,e / {used},{used} / 1,1"), experts="e")
    assert new_cases(save(f"e / {used} / 1"), fitted).votes.to_matrix().tolist() == [[0], [1]]
    path = save(f"e / {other} / 1")
    for recorded in {}, {"minus_one": None}:
        with pytest.raises(ValueError, match=f"row 2, column 'e' holds '{other}'.*--missing"):
            new_cases(path, fitted, **recorded)
    assert_array_equal(new_cases(path, fitted, missing=other).votes.to_matrix(), [[NAN], [1]])


def test_a_missing_value_for_some_columns(save):
    path = save("label,e,f / 0,0,0 / 1,5,-1 / 0,2,3")
    table = read_table(path, experts="e", features="f", ratings=(1, 5), missing=["e*=0", "-1.0"])
    assert_array_equal(table.votes.to_matrix().T, [[NAN, 1, 0.25]])
    assert_array_equal([table.labels, table.features["f"]], [[0, 1, 0], [0, NAN, 3]])


@pytest.mark.parametrize(
    ("options", "votes"),
    [
        ({"ratings": (1, 5)}, [0, 0.25, 0.5, 0.75, 1, 1]),
        ({"ratings": (5, 1)}, [1, 0.75, 0.5, 0.25, 0, 0]),
        ({"cut": 4}, [0, 0, 0, 1, 1, 1]),
        ({"cut": 2, "ratings": (5, 1)}, [1, 1, 0, 0, 0, 0]),
    ],
)
def test_ratings(save, options, votes):
    path = save("label,e / 0,1 / 0,2 / 0,3 / 1,4 / 1,5 / 1,5")
    with pytest.raises(ValueError, match="--ratings=1,5"):
        read_table(path, experts="e")
    table = read_table(path, experts="e", **options)
    assert (table.classes, table.votes.to_matrix()[:, 0].tolist()) == (("0", "1"), votes)
    assert new_cases(save("e / 2"), table).votes.to_matrix().tolist() == [[votes[1]]]


def test_gold_on_the_scale_is_cut_too_and_a_rating_off_it_is_refused(save):
    path = save("label,e / 1,2 / 3,4 / 5,9")
    assert read_table(path, experts="e", cut=3).labels.tolist() == [0, 1, 1]
    with pytest.raises(ValueError, match="holds '9', which is not a rating from 1 to 5"):
        read_table(path, experts="e", cut=3, ratings=(1, 5))


@pytest.mark.parametrize(
    ("classes", "columns", "expected"),
    [
        ("cat dog fox", "p_fox p_Cat p_dog", [0.3, 0.6, 0.1]),
        ("cat dog fox", "p2 p0 p1", [0.3, 0.6, 0.1]),
        ("1 2 3", "p_2 p_0 p_1", [0.3, 0.6, 0.1]),
        ("1 2 10", "p10_model2 p1_model2 p2_model2", [0.3, 0.6, 0.1]),
        ("-1 0 1", "p_1 p_-1 p_0", [0.3, 0.6, 0.1]),
        ("cat hot_dog dog", "pHotDog pCat pDog", [0.3, 0.6, 0.1]),
        ("ham spam", "p_ham", [0.1, 0.9]),
        ("ham spam", "p(spam)", [0.9, 0.1]),
        ("ham spam", "p_not_spam", [0.1, 0.9]),
        ("non-toxic toxic", "p_non_toxic", [0.1, 0.9]),
        ("0 1", "p0", [0.1, 0.9]),
        ("0 1", "pipeline_0", [0.9, 0.1]),
    ],
)
def test_a_classifiers_columns_are_matched_by_name(save, classes, columns, expected):
    classes, columns = classes.split(), columns.split()
    cells = ",".join(["0.1", "0.3", "0.6"][: len(columns)])
    path = save(
        " / ".join([f"label,e,{','.join(columns)}", *(f"{c},{c},{cells}" for c in classes)])
    )
    table = read_table(path, experts="e", classifier_column="p*", classes=classes)
    assert_allclose(table.classifier, [expected] * len(classes))
    assert_array_equal(new_cases(path, table).classifier, table.classifier)


def test_a_model_that_recorded_no_class_reads_its_column_as_the_positive_one(save):
    model = {"classes": ["ham", "spam"], "known_experts": [], "need_labels": False}
    table = read_table(save("p_ham / 0.25"), classifier_column="p_ham", **model)
    assert table.classifier.tolist() == [[0.75, 0.25]]


def test_a_column_of_predicted_classes(save):
    table = read_table(
        save("label,e,p / a,a,c / b,b,B / c,c,a"), experts="e", classifier_column="p"
    )
    assert_array_equal(table.classifier, np.eye(3)[::-1])


@pytest.mark.parametrize(
    ("classes", "columns", "cells", "message"),
    [
        ("ab", "p", "0.2", "say with --positive"),
        ("abc", "p", "0.2", "a column of probabilities for each"),
        ("abc", "p_a,p_b", "0.2,0.8", "2 columns ('p_a', 'p_b') for the 3 classes"),
        ("abc", "px,py,pz", "0.2,0.7,0.1", "name each column after its class"),
        ("abc", "p_a,p_b,p_c", "0.2,0.7,0.7", "row 2 add up to 1.6"),
        ("abc", "p_a,p_b,p_c", "2,-1,0", "holds '2', which is not a probability"),
    ],
)
def test_mistakes_in_a_classifiers_columns(save, classes, columns, cells, message):
    path = save(" / ".join([f"label,e,{columns}", *(f"{c},{c},{cells}" for c in classes)]))
    with pytest.raises(ValueError, match=re.escape(message)):
        read_table(path, experts="e", classifier_column="p*")


@pytest.mark.parametrize(
    ("name", "n_classes"), [("dog", 4), ("web", 5), ("adult", 4), ("music", 10)]
)
def test_real_crowds_have_the_same_classes_without_their_gold(real_data, name, n_classes):
    table = read_table(real_data / name / "votes.csv", truth=real_data / name / "truth.csv")
    assert len(table.classes) == n_classes
    assert read_table(real_data / name / "votes.csv").classes == table.classes
