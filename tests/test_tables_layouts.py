"""One small crowd, in every layout that teams keep it in."""

import gzip
import json
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pgdefer.tables import has_answers, read_answers, read_table, write_table

NAN = np.nan
TASKS, WORKERS = [f"t{i}" for i in range(6)], ["Ann", "Bo", "Cy"]
CODES = np.array([[0, 0, 1], [1, 1, 1], [2, 2, 0], [0, 0, 0], [1, 2, 1], [2, 2, 2]])
CLASSES = np.array(["cat", "dog", "fox"])
GOLD = [0, 1, 2, 0, -1, -1]
TRUTH = pd.DataFrame({"task": TASKS[:4], "label": CLASSES[GOLD[:4]]})
WIDE = pd.DataFrame(CLASSES[CODES], columns=WORKERS).assign(id=TASKS)
LONG = WIDE.melt("id", var_name="worker", value_name="label").rename(columns={"id": "task"})
WITH_GOLD = LONG.merge(TRUTH.rename(columns={"label": "gold"}), how="left")
NAMES = {"task": "A:task_id", "worker": "A:worker_id", "label": "OUTPUT:x", "gold": "GOLDEN:x"}
PLATFORM = dict(zip(["id_column", "worker", "vote", "label"], NAMES.values(), strict=True))


def annotation(who, answer, **flags):
    result = [{"from_name": "animal", "type": "choices", "value": {"choices": [answer]}}]
    return {"completed_by": who, "result": result, **flags}


def label_studio():
    return [
        {
            "id": task,
            "data": {"text": f"about {task}", "id": 7},
            "annotations": [
                *(annotation({"email": w}, CLASSES[c]) for w, c in zip(WORKERS, row, strict=True)),
                annotation({"email": "Ann"}, "fox", was_cancelled=True),
                *([annotation(9, CLASSES[gold], ground_truth=True)] if gold >= 0 else []),
            ],
        }
        for task, row, gold in zip(TASKS, CODES, GOLD, strict=True)
    ]


def csv(frame, **options):
    return frame.to_csv(**{"index": False} | options).encode()


def per_rater(**more):
    return {
        f"{w}.csv": csv(WIDE[["id", w]].rename(columns={w: "x"}).assign(**more)) for w in WORKERS
    }


JOINED = {"truth": "truth.csv"}
LAYOUTS = {
    "long": ({"a": csv(LONG)}, JOINED),
    "long, with its gold": ({"a": csv(WITH_GOLD)}, {"label": "gold"}),
    "gold on one row of a task": (
        {"a": csv(WITH_GOLD.assign(gold=WITH_GOLD.gold.where(WITH_GOLD.worker == "Bo")))},
        {"label": "gold"},
    ),
    "vote and label": (
        {"a": csv(WITH_GOLD.set_axis(["task", "worker", "vote", "label"], axis=1))},
        {},
    ),
    "a platform's names": ({"a": csv(WITH_GOLD.rename(columns=NAMES), sep="\t")}, PLATFORM),
    "no header": (
        {"a": csv(WITH_GOLD, header=False)},
        {"columns": ["task", "worker", "vote", "label"]},
    ),
    "no headers, and spaces": (
        {"a": csv(LONG, header=False, sep=" "), "truth.csv": csv(TRUTH, header=False, sep="\t")},
        JOINED | {"columns": list(LONG), "truth_columns": list(TRUTH)},
    ),
    "wide, with a truth": ({"a": csv(WIDE[::-1])}, JOINED | {"experts": WORKERS}),
    "wide batches": (
        {"a": csv(WIDE[:2]), "b": csv(WIDE[2:].iloc[:, ::-1])},
        JOINED | {"experts": WORKERS},
    ),
    "a wide file per rater": (
        {
            w: csv(WIDE[["id", w]].merge(TRUTH, "left", left_on="id", right_on="task"))
            for w in WORKERS
        },
        {"experts": WORKERS},
    ),
    "long batches": ({"a": csv(LONG[:7]), "b": LONG[7:].to_parquet()}, JOINED),
    "a file per rater": (per_rater(), JOINED | {"vote": "x"}),
    "each rater is user 1": (per_rater(user=1), JOINED | {"vote": "x", "worker": "user"}),
    "JSON Lines": ({"a": LONG.to_json(orient="records", lines=True).encode()}, JOINED),
    "a JSON array": (
        {"a": WITH_GOLD.to_json(orient="records", indent=1).encode()},
        {"label": "gold"},
    ),
    "gzip": ({"a": gzip.compress(csv(LONG))}, JOINED),
    "Label Studio": ({"a": json.dumps(label_studio()).encode()}, {}),
    "a declared blank": ({"a": csv(LONG) + b"t0,Bo,skip\n"}, JOINED | {"missing": "Skip"}),
    "totals": (
        {"a": csv(WIDE[["id", *WORKERS]]) + b"\nTotal,6,6,6\nAverage,1,1,1\n"},
        JOINED | {"experts": WORKERS},
    ),
}


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def files(contents):
        for name, data in ({"truth.csv": csv(TRUTH)} | contents).items():
            (tmp_path / name).write_bytes(data)
        return [name for name in contents if name != "truth.csv"]

    return files


def by_name(table):
    frame = pd.DataFrame(table.votes.to_matrix(), table.ids, table.experts)
    return frame.sort_index().sort_index(axis=1)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_crowd(files, layout):
    contents, options = LAYOUTS[layout]
    table = read_table(files(contents), **options)
    assert (table.classes, table.votes.n_classes, table.anonymous) == (tuple(CLASSES), 3, [])
    assert (list(by_name(table).index), list(by_name(table))) == (TASKS, WORKERS)
    assert_array_equal(by_name(table), CODES)
    assert table.labels[np.argsort(table.ids)].tolist() == GOLD


@pytest.mark.parametrize("layout", ["a platform's names", "a file per rater", "Label Studio"])
def test_new_cases_in_the_models_own_layout_need_no_options(files, layout):
    contents, options = LAYOUTS[layout]
    fitted = read_table(paths := files(contents), **options)
    model = json.loads(json.dumps(fitted.reading))
    model |= {"classes": fitted.classes, "known_experts": fitted.experts, "need_labels": False}
    assert_array_equal(by_name(read_table(paths, **model)), CODES)
    assert_array_equal(by_name(read_table(files({"plain": csv(LONG)}), **model)), CODES)
    assert_array_equal(by_name(read_table(files({"wide": csv(WIDE)}), **model)), CODES)


MTURK = WITH_GOLD.set_axis(["HITId", "WorkerId", "Answer.1", "Input.gold"], axis=1)
ITEMS = csv(MTURK.assign(**{"Answer.2": "cat"}))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (csv(MTURK), {}, "give --id 'HITId' --worker 'WorkerId' --vote 'Answer.1'"),
        (csv(MTURK), {"experts": "Answer.*"}, "--id 'HITId' --worker 'WorkerId' --vote 'Answer.1'"),
        (csv(MTURK.drop(columns="WorkerId")), {"experts": "A*", "id_column": "HITId"}, "--worker"),
        (csv(LONG, header=False), JOINED, "no header, so name its columns in order with --columns"),
        (csv(LONG, header=False), {"columns": ["a", "b"]}, "3 columns, but 2 names"),
        (csv(LONG.rename(columns={"worker": "who"})), JOINED, "no column 'worker'"),
        (ITEMS, {}, "several items"),
        (ITEMS, {"experts": "Answer.*"}, "several items"),
        (ITEMS, {"id_column": "HITId", "worker": "WorkerId", "vote": "Answer.*"}, "several items"),
        (b"[[1, 0], [0, 1]]", {}, "not a list of objects"),
        (b'{"task": 1}\n{"task": 2', {}, "line 2 is not valid JSON"),
        (gzip.compress(csv(LONG))[:-9], {}, "gzip file is damaged"),
        (
            csv(WITH_GOLD) + b"t0,Di,cat,dog\n",
            {"label": "gold"},
            "rows 2 and 20 are both task 't0'",
        ),
        (csv(LONG), {"group": "worker"}, "tells of a vote, not of its case"),
        (b"task,worker,label\n1.2E+17,a,0\n1.2E+17,b,1\n", {}, "rounded as a number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_layouts_are_named(files, data, options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read_table(files({"a": data}), **options)


def test_columns_about_cases_in_the_votes_own_table(save):
    path = save(
        "task,worker,label,race,sex,w,patient,text / a,x,0,B,f,2,p,hi / a,y,1,b,,2.0,p,hi / "
        "b,x,1,W,f,0,P,ho / c,x,1,W,m,1,,hu / d,x,0,B,f,1,,he"
    )
    table = read_table(
        path, group=["race", "sex"], weight="w", keep_together="patient", text="text"
    )
    assert table.groups.tolist() == ["B & f", "W & f", "W & m", "B & f"]
    assert (table.weights.tolist(), table.units.tolist()) == ([2, 0, 1, 1], [0, 0, 1, 2])
    assert (table.text, table.labels.tolist()) == (["hi", "ho", "hu", "he"], [-1] * 4)


def test_a_task_that_lacks_its_features_is_set_aside(save):
    votes = save("task,worker,label / a,x,0 / b,y,1 / c,x,1")
    table = read_table(votes, truth=save("task,label,f / c,,2 / a,0,1", "u.csv"), features="f")
    assert (table.ids.tolist(), table.experts) == (["c", "a"], ["x"])
    assert "set aside 1 task missing from u.csv, in 1 row (first: 'b')" in table.notes[0]


VOTES = st.lists(
    st.tuples(st.sampled_from("abc"), st.sampled_from(["x", "y", ""]), st.integers(0, 2)),
    min_size=1,
    max_size=20,
)


@pytest.mark.parametrize("n_classes", [2, 3])
@settings(max_examples=40)
@given(rows=VOTES, data=st.data())
def test_repeats_and_unknown_workers_owe_nothing_to_the_order(
    tmp_path_factory, n_classes, rows, data
):
    path = tmp_path_factory.getbasetemp() / "repeats.csv"
    rows = [(task, worker, code % n_classes) for task, worker, code in rows]
    found = []
    for order in rows, data.draw(st.permutations(rows)):
        path.write_bytes(csv(pd.DataFrame(order, columns=list(LONG))))
        found.append(by_name(table := read_table(path, classes="012"[:n_classes])))
    pd.testing.assert_frame_equal(*found)
    for task, votes in found[0].iterrows():
        assert sorted(votes[table.anonymous].dropna()) == sorted(
            c for *k, c in rows if k == [task, ""]
        )
        for worker in set(votes.index) - set(table.anonymous):
            said = [code for *pair, code in rows if pair == [task, worker]]
            top = [*Counter(said).most_common(2), (NAN, 0), (NAN, 0)]
            commonest = top[0][0] if top[0][1] > top[1][1] else NAN
            assert_array_equal(
                votes[worker], np.mean(said) if said and n_classes == 2 else commonest
            )


def test_no_unknown_worker_leans_to_a_class(save):
    path = save("task,x / " + " / ".join(f"{i},{vote}" for i in range(400) for vote in (0, 1)))
    table = read_table(path, vote="x")
    assert table.experts == table.anonymous == ["(unknown 1)", "(unknown 2)"]
    assert abs(table.votes.to_matrix().mean(axis=0) - 0.5).max() < 0.1


def test_answers_over_several_rounds(save):
    rounds = [
        save(
            "task,worker,value,label / a,bo,0.2,Cat / a,Di,0.1, / b,Ann,0.1, / z,Ann,0.1,dog", "1"
        ),
        save("task;worker;value;label / b;Ann;0,3;fox / b;Bo;0,1;skip", "2"),
        save("task,worker,value / b,Cy,0.5", "3"),
        save("task,worker,value", "4"),
    ]
    reading = {
        "missing": ["skip"],
        "usual": {"vote": "value"},
        "classifier_column": ["p"],
        "text": "t",
    }
    votes, experts, pending, notes, _ = read_answers(
        rounds, ["b", "a"], CLASSES, WORKERS, **reading
    )
    assert experts == [*WORKERS, "Di"]
    assert_array_equal(votes.to_matrix(), [[2, NAN, NAN, NAN], [NAN, 0, NAN, NAN]])
    assert np.transpose(pending).tolist() == [[0, 1], [0, 2], [1, 3]]
    assert "set aside 1 task not among the cases" in notes[0]
    for path, n_pending in ("3", 1), ("4", 0), (save("[]", "5"), 0):
        answers = read_answers(path, ["b", "a"], CLASSES, WORKERS)
        assert (answers.votes.n_votes, answers.pending[0].size) == (0, n_pending)
    wide = read_answers(save("id,Cy,Ann / a,dog,"), ["b", "a"], CLASSES, WORKERS)
    assert_array_equal(wide.votes.to_matrix(), [[NAN] * 3, [NAN, NAN, 1]])


def test_answers_under_another_heading_are_not_taken_as_blank(save):
    path = save("task,worker,value,reply / a,Ann,0.1,cat")
    for paths in path, [save("task,worker,label / a,Bo,cat", "u"), path]:
        with pytest.raises(ValueError, match=r"t\.csv: there is no column 'label'"):
            read_answers(paths, ["a"], CLASSES, WORKERS)


@pytest.mark.parametrize("name", ["q.csv", "q.xlsx", "q.parquet", "q.jsonl"])
def test_whether_a_file_has_answers(tmp_path, name):
    path, asked = tmp_path / name, pd.DataFrame({"task": ["a", "b"], "worker": "x", "value": 0.1})
    assert not has_answers(path)
    for frame, typed in [
        (asked, False),
        (asked[:0], False),
        (asked.assign(label=""), False),
        (asked.assign(label=[None, 0]), True),
        (asked.assign(label="", comment=["", "-"]), True),
    ]:
        write_table(frame, path)
        assert has_answers(path) == typed
    path.write_bytes(b"PK\3\4 and no more")
    assert has_answers(path)


def test_ids_saved_as_floats_in_one_batch(save):
    paths = save("task,worker,label / 101,a,0", "a"), save("task,worker,label / 101.0,b,1", "b")
    table = read_table(paths)
    assert (table.ids.tolist(), table.votes.to_matrix().tolist()) == (["101"], [[0, 1]])


def test_authors_and_copied_texts_do_not_make_a_wide_table_long(save):
    rows = [f"u{i},spam {i % 2},{i % 2},1,0" for i in range(9)]
    path = save(" / ".join(["user_id,text,label,e1,e2", *rows]))
    assert read_table(path, experts="e*", text="text").votes.shape == (9, 2)


def test_new_cases_from_a_platform(files):
    model = {"classes": CLASSES, "known_experts": WORKERS, "need_labels": False}
    with pytest.raises(ValueError, match="--id 'HITId' --worker 'WorkerId'"):
        read_table(files({"a": csv(MTURK)}), **model)
    unanswered = json.dumps([task | {"annotations": []} for task in label_studio()]).encode()
    table = read_table(files({"a": unanswered}), text="text", **model)
    assert (table.ids.tolist(), table.votes.n_votes, table.text[1]) == (TASKS, 0, "about t1")
