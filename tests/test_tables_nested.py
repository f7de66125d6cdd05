"""One crowd as each platform exports it. A refusal must offer options that then read it."""

import argparse
import io
import json
import re
import shlex
import uuid
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pgdefer.cli import COMMANDS, _parser
from pgdefer.cli.table_options import add_table_options, table_from
from pgdefer.tables import read_answers, read_table

pytestmark = pytest.mark.usefixtures("save")
WORKERS, NAMES = ["r1", "r2", "r3"], np.array(["ham", "spam"])
GOLD = np.arange(12) % 2
CODES = GOLD[:, None] ^ (np.arange(36).reshape(12, 3) % 7 == 3)
CASES = [(i, dict(zip(WORKERS, NAMES[row].tolist(), strict=True))) for i, row in enumerate(CODES)]
VOTES = [(i, worker, vote) for i, said in CASES for worker, vote in said.items()]


def lines(records):
    return "\n".join(map(json.dumps, records)).encode()


def document(value):
    return json.dumps(value).encode()


def csv(records):
    cell = lambda value: json.dumps(value) if isinstance(value, list | dict) else value  # noqa: E731
    return pd.DataFrame(records).map(cell).to_csv(index=False).encode()


def parquet(table):
    pyarrow.parquet.write_table(table, file := io.BytesIO())
    return file.getvalue()


def written(files):
    files = files if isinstance(files, dict) else {"export": files}
    for name, data in files.items():
        Path(name).write_bytes(data)
    return list(files)


def following_advice(files, flags=""):
    """The table, and the number of refusals whose first options had to be pasted."""
    parser, paths = argparse.ArgumentParser(), written(files)
    add_table_options(parser)
    for refusals in range(4):
        try:
            return table_from(parser.parse_args([*paths, *shlex.split(flags)])), refusals
        except ValueError as error:
            offer = re.search(r"( --[a-z]+[ =](('[^']*'|\\')+|outer))+", str(error))
            if offer is None or refusals == 3:
                raise
            flags = re.sub(r"--vote \S+", "", flags) if "--experts" in offer[0] else flags
            flags = re.sub(r"--worker \S+", "", flags) if "--experts" in offer[0] else flags
            flags += offer[0]


def label_studio(kind, value, key="annotations", **marks):
    def annotation(worker, vote):
        result = {"from_name": "q", "to_name": "t", "type": kind, "value": value(vote)}
        return {"completed_by": worker, "result": [result], **marks}

    return document(
        [
            {"id": i, "data": {"t": "x"}, key: [annotation(*pair) for pair in said.items()]}
            for i, said in CASES
        ]
    )


def zooniverse(*before):
    return csv(
        {
            "classification_id": n,
            "user_name": worker,
            "user_id": n % 3 + 70,
            "workflow_id": 5,
            "metadata": {"source": "api", "viewport": {"width": 800 + n % 2}},
            "annotations": [*before, {"task": "T1", "task_label": "Is it?", "value": vote}],
            "subject_data": {str(i): {"retired": None, "#gold": NAMES[GOLD[i]]}},
            "subject_ids": i,
        }
        for n, (i, worker, vote) in enumerate(VOTES)
    )


def responses(said, value):
    given = [{"user_id": w, **value(v), "status": "submitted"} for w, v in said.items()]
    return [*given, {"user_id": "r4", **value("eggs"), "status": "discarded"}]


def ticks(vote):
    return {name: name == vote for name in NAMES.tolist()}


SIDE_BY_SIDE = [
    {
        "id": i,
        "status": "completed",
        "label.responses": [*said.values(), "eggs"],
        "label.responses.users": [*said, "r4"],
        "label.responses.status": [*["submitted"] * 3, "draft"],
    }
    for i, said in CASES
]
LEWIDI = {"text": {"post": "x"}, "annotators": "r1,r2,r3", "soft_label": {"ham": 0.5, "spam": 0.5}}
MTURK = "--id HITId --worker WorkerId --vote Answer.taskAnswers"
# Each with options that a user might try first, and the refusals that may follow from those.
EXPORTS = {
    "Zooniverse": (zooniverse(), "--id subject_ids --worker user_name --vote annotations", 1),
    "Zooniverse, two tasks": (
        zooniverse({"task": "T0", "value": [{"x": 1, "y": 2}]}),
        "--id subject_ids --worker user_name --vote 'annotations[task=T1].value'",
        0,
    ),
    "Prodigy": (
        lines(
            {"_input_hash": -i, "accept": [vote], "answer": answer, "_annotator_id": worker}
            for i, worker, vote, answer in [
                *((*row, "accept") for row in VOTES),
                (3, "r4", "eggs", "ignore"),
            ]
        ),
        "--id _input_hash --worker _annotator_id --vote accept",
        0,
    ),
    "Prodigy, yes or no": (
        lines(
            {"_task_hash": i, "label": "HAM", "answer": answer, "_annotator_id": worker}
            for i, worker, vote in [*VOTES, (3, "r4", "")]
            for answer in [{"ham": "accept", "spam": "reject", "": "ignore"}[vote]]
        ),
        "--id _task_hash --worker _annotator_id --vote answer",
        0,
    ),
    "Argilla, by question": (
        document(
            [
                {
                    "id": i,
                    "fields": {"text": "x"},
                    "suggestions": {"label": {"value": "ham", "score": 0.7, "agent": "m"}},
                    "responses": {"label": [{"value": v, "user_id": w} for w, v in said.items()]},
                    "status": "completed",
                }
                for i, said in CASES
            ]
        ),
        "--vote responses.label",
        1,
    ),
    "keyed, with a list of raters": (
        document(
            {
                f"p{i}": {
                    "annotators": [
                        {"label": v, "annotator_id": w, "target": ["a", "b"]} for w, v in s.items()
                    ],
                    "tokens": ["a", "post"],
                }
                for i, s in CASES
            }
        ),
        "--worker annotators.annotator_id --vote annotators.label",
        0,
    ),
    "keyed by rater, with lists": (
        document({w: [{"item_id": i, "label": s[w]} for i, s in CASES] for w in WORKERS}),
        "--worker key --id value.item_id --vote value.label",
        0,
    ),
    "an object of lists": (
        parquet(
            pa.Table.from_pylist(
                [{"annotators": {"label": [*s.values()], "annotator_id": [*s]}} for _, s in CASES]
            )
        ),
        "--worker annotators.annotator_id --vote annotators.label",
        0,
    ),
    "Argilla, records": (
        document(
            [
                {"id": i, "responses": responses(said, lambda v: {"values": {"q": {"value": v}}})}
                for i, said in CASES
            ]
        ),
        "--worker responses.user_id --vote responses.values.q.value",
        0,
    ),
    "Argilla, Parquet": (
        parquet(
            pa.Table.from_pylist(
                [{"text": "x", "label": responses(s, lambda v: {"value": v})} for _, s in CASES]
            )
        ),
        "--vote label",
        1,
    ),
    "Argilla, side by side": (
        parquet(pa.Table.from_pylist(SIDE_BY_SIDE)),
        "--worker label.responses.users --vote label.responses",
        0,
    ),
    "lists as Python prints them": (
        pd.DataFrame(SIDE_BY_SIDE).to_csv().encode(),
        "--worker label.responses.users --vote label.responses",
        0,
    ),
    "lists as NumPy prints them": (
        pa.Table.from_pylist(SIDE_BY_SIDE).to_pandas().to_csv().encode(),
        "--worker label.responses.users --vote label.responses",
        0,
    ),
    "LeWiDi, joined by commas": (
        document({i: LEWIDI | {"annotations": ",".join(said.values())} for i, said in CASES}),
        "--worker annotators --vote annotations",
        0,
    ),
    "LeWiDi, keyed": (
        document({i: LEWIDI | {"annotations": said} for i, said in CASES}),
        "--worker annotators --vote annotations",
        1,
    ),
    "peerannot": (document(dict(CASES)), "", 0),
    "keyed by rater": (document({w: {i: said[w] for i, said in CASES} for w in WORKERS}), "", 0),
    "keyed twice, with details": (
        document({w: {i: {"label": said[w], "seconds": i} for i, said in CASES} for w in WORKERS}),
        "--worker outer --vote value.label",
        0,
    ),
    "a map in Parquet": (
        parquet(
            pa.table({"votes": pa.array([s for _, s in CASES], pa.map_(pa.string(), pa.string()))})
        ),
        "--experts 'votes.*'",
        0,
    ),
    "columns, as pandas saves JSON": (
        pd.DataFrame(VOTES, columns=["task", "worker", "label"]).to_json().encode(),
        "",
        0,
    ),
    "an evaluation's log": (
        document(
            {
                "version": 2,
                "eval": {"model": "m", "tags": []},
                "samples": [
                    {"id": i, "scores": {w: {"value": v, "why": f"{i}{w}"} for w, v in s.items()}}
                    for i, s in CASES
                ],
            }
        ),
        "--experts 'scores.*.value'",
        0,
    ),
    "a log per judge": (
        {
            f"{w}.jsonl": lines(
                {
                    "pair_id": i,
                    "judgments": [
                        {"judgment": {"judge_model": w}, "decision": decision}
                        for decision in (said[w], "ham")
                    ],
                }
                for i, said in CASES
            )
            for w in WORKERS
        },
        "--id pair_id --vote judgments.decision",
        1,
    ),
    "judges in a list": (
        lines(
            {"id": i, "judgments": [{"judge": w, "verdict": f"**{v}**"} for w, v in said.items()]}
            for i, said in CASES
        ),
        "--vote judgments.verdict",
        1,
    ),
    "MTurk's crowd elements": (
        csv(
            {
                "HITId": i,
                "WorkerId": worker,
                "AssignmentStatus": "Rejected" if worker == "r4" else "Approved",
                "Answer.taskAnswers": [{"kind": ticks(vote), "comment": ""}],
            }
            for i, worker, vote in [*VOTES, (0, "r4", "ham")]
        ),
        MTURK,
        1,
    ),
    "Toloka": (
        csv(
            {
                "INPUT:image": i,
                "OUTPUT:result": v,
                "ASSIGNMENT:worker_id": w,
                "ASSIGNMENT:status": s,
            }
            for i, w, v, s in [*((*row, "APPROVED") for row in VOTES), (0, "r4", "?", "REJECTED")]
        ),
        "--id INPUT:image --worker ASSIGNMENT:worker_id --vote OUTPUT:result",
        0,
    ),
    "a column per class": (
        csv({"user": w, "instance_id": i, f"kind:::{v}": "true"} for i, w, v in VOTES),
        "--id instance_id --worker user --vote kind:::spam",
        1,
    ),
    "taxonomy": (label_studio("taxonomy", lambda v: {"taxonomy": [[v]]}), "", 0),
    "pairwise": (label_studio("pairwise", lambda v: {"selected": v}), "", 0),
    "completions": (label_studio("choices", lambda v: {"choices": [v]}, "completions"), "", 0),
    "imported": (label_studio("choices", lambda v: {"choices": [v]}, ground_truth=True), "", 0),
    "ratings in CSV": (
        csv({"id": i, "annotator": w, "q": [{"rating": 1 + (v == "spam")}]} for i, w, v in VOTES),
        "--worker annotator --vote q",
        0,
    ),
    "a file per rater with no ids": (
        {w: csv({w: said[w]} for _, said in CASES) for w in WORKERS},
        "--experts 'r*'",
        0,
    ),
}


def assert_is_the_crowd(table, codes=CODES):
    assert (len(table.classes), table.anonymous) == (2, [])
    assert_array_equal(table.votes.to_matrix(), codes)


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_gives_the_same_crowd_again_for_its_model(name):
    files, flags, allowed = EXPORTS[name]
    table, refusals = following_advice(files, flags)
    assert_is_the_crowd(table)
    assert refusals == allowed
    model = {"classes": table.classes, "known_experts": table.experts, "need_labels": False}
    assert_is_the_crowd(
        read_table(written(files), **json.loads(json.dumps(table.reading)), **model)
    )


NO_HINT = {"Zooniverse, two tasks", "a file per rater with no ids", "ratings in CSV"}


@pytest.mark.parametrize("name", [name for name in EXPORTS if name not in NO_HINT])
def test_with_no_options_the_messages_lead_to_the_crowd(name):
    assert_is_the_crowd(following_advice(EXPORTS[name][0])[0])


def test_questions_are_never_mixed_and_a_star_stands_for_any_key():
    paths = written(zooniverse({"task": "T0", "value": "eggs"}))
    options = {"id_column": "subject_ids", "worker": "user_name", "label": "subject_data.*.#gold"}
    with pytest.raises(ValueError, match=re.escape("--vote 'annotations[task=T0].value'")):
        read_table(paths, vote="annotations.value", **options)
    assert_array_equal(read_table(paths, vote="annotations[1].value", **options).labels, GOLD)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (lines([{"who": ["a"], "said": [0, 1]}, {"who": ["a", "b"], "said": [0, 1]}]), {}, "row 1"),
        (
            csv([{"id": 1, "who": "a", "said": cell} for cell in ({"v": 0}, '{"v": ')]),
            {"vote": "said.v"},
            "row 3, column 'said' holds .* not valid JSON",
        ),
        (
            lines({"id": i, "who": [{"n": 1}, {"n": 2}], "said": [{"v": 0}] * 3} for i in (1, 2)),
            {"worker": "who.n", "vote": "said.v"},
            "lists of different lengths",
        ),
        (
            document({"a": {"x": 0, "y": 1}, "b": {"x": 1, "y": 0}}),
            {"worker": None, "vote": None},
            "--worker outer or --worker inner",
        ),
    ],
)
def test_what_cannot_be_paired_is_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        read_table(written(data), **{"worker": "who", "vote": "said"} | options)


def test_names_with_commas_and_decimal_commas_are_no_lists(save):
    table = read_table(save("task;worker;label / a;Doe, Jo;0,25 / a;Roe, Al;0,75"))
    assert (table.experts, table.votes.to_matrix().tolist()) == (
        ["Doe, Jo", "Roe, Al"],
        [[0.25, 0.75]],
    )


def test_lists_with_no_workers_are_anonymous_votes():
    table = read_table(written(csv({"crowd": row} for row in CODES.tolist())), experts="crowd")
    assert table.experts == table.anonymous
    assert_array_equal(np.sort(table.votes.to_matrix()), np.sort(CODES))
    with pytest.raises(ValueError, match="several answers"):  # Each row is then one worker's.
        read_table(written(lines([{"id": 1, "ticked": [0, 1]}] * 2)), vote="ticked")


def test_a_count_for_each_class_is_anonymous_votes(save):
    table = read_table(save("n_a,n_b,n_c / 3,0,0 / 1,2,1 / 0,1,2"), vote="n_*")
    assert (table.classes, table.experts) == ((*"abc",), table.anonymous)
    assert_array_equal(table.votes.sums(), [[3, 0, 0], [1, 2, 1], [0, 1, 2]])
    with pytest.raises(ValueError, match="add up to 100, not 1"):
        read_table(save("task,worker,p_a,p_b / 1,x,70,30 / 2,x,1,99"), vote="p_*")


@pytest.mark.parametrize("join", ["\n".join, "|".join, ", ".join, list])
def test_one_option_of_a_multiple_choice(join):
    def ticked(i, vote):
        return join((["red"] * (vote == "spam") + ["round"] * (i % 3 > 0))[:: 1 - i % 4 // 2 * 2])

    data = csv({"task": i, "worker": w, "vote": ticked(i, v)} for i, w, v in VOTES)
    with pytest.raises(ValueError, match=r"cells hold several answers .* --option="):
        read_table(written(data))
    assert_is_the_crowd(table := read_table("export", option="Red"))
    assert table.classes == ("no", "yes")
    typed = written(b"task,worker,value,label\n0,r1,0.1,yes\n1,r1,0.1,\n")
    answers = read_answers(typed, table.ids, table.classes, WORKERS, **table.reading)
    assert (answers.votes.triples()[2].tolist(), answers.pending[0].tolist()) == ([1], [1])


def test_one_option_among_columns_of_ticks():
    rows = ({"task": i, "worker": w, "is_red": v == "spam", "is_round": i > 3} for i, w, v in VOTES)
    assert_is_the_crowd(following_advice(csv(rows), "--vote 'is_*'")[0])


@pytest.mark.parametrize("stray", ["0, 0", "A=B", "can't tell", "$x"])
def test_both_remedies_for_a_stray_work_when_pasted(stray):
    frame = pd.DataFrame(np.tile(CODES, (3, 1)).astype(object), columns=WORKERS)
    frame.iloc[0, 0] = stray
    with pytest.raises(ValueError, match="--missing") as refusal:
        read_table(written(data := csv(frame)), experts="r*")
    for flag, n_classes in ("missing", 2), ("classes", 3):
        remedy = re.search(rf"--{flag}=.*?(?= if it)", str(refusal.value))[0]
        table, refusals = following_advice(data, f"--experts 'r*' {remedy}")
        assert (len(table.classes), refusals) == (n_classes, 0)


def test_probabilities_in_cells():
    shares = np.random.default_rng(0).dirichlet([1] * 3, 12)
    rows = [{"task": i, "worker": "Ann", "label": "abc"[i % 3]} for i in range(12)]
    rows += [
        {"task": i, "worker": "gpt", "label": dict(zip("cba", row[::-1], strict=True))}
        for i, row in enumerate(shares.tolist())
    ]
    assert_allclose(read_table(written(lines(rows))).probabilities["gpt"], shares)
    wide = pa.table({"Ann": [*"abc"] * 4, "gpt": list(shares), "own": list(shares)})
    table = read_table(written(parquet(wide)), experts=["Ann", "gpt"], classifier_column="own")
    assert table.experts == ["Ann", "gpt"]
    assert_allclose([table.probabilities["gpt"], table.classifier], [shares] * 2)


@pytest.mark.parametrize("form", ["Parquet", "fixed", "JSON", "CSV"])
def test_a_column_of_vectors(form):
    vectors = [[0.5, i] if i else None for i in range(12)]
    rows = [{"task": i, "worker": w, "label": v, "x": vectors[i]} for i, w, v in VOTES]
    kind = pa.large_list(pa.float32()) if form == "fixed" else pa.list_(pa.float64())
    typed = pa.Table.from_pylist(rows).drop("x")
    typed = parquet(typed.append_column("x", pa.array([row["x"] for row in rows], kind)))
    data = {"JSON": lines(rows), "CSV": csv(rows)}.get(form, typed)
    found = read_table(written(data), features="x").features.x
    assert [None if v is None else v.tolist() for v in found] == vectors
    with pytest.raises(ValueError, match="row 37, column 'x' is not a whole vector of 2"):
        read_table(written(lines([*rows, rows[-1] | {"x": [1, 2, 3]}])), features="x")


def test_an_id_of_several_columns_joins_the_truth_and_the_answers(save):
    votes = save("q,d,worker,label / a|b,c,x,0 / a,b|c,x,1 / a,b|c,y,1 / a,1,y,0")
    truth = save("d,q,label / 1.0,a,0 / b|c,a,1 / c,a|b,0", "truth.csv")
    table = read_table(votes, id_column=["q", "d"], truth=truth)
    assert table.ids.tolist() == ["a|1", r"a|b\|c", r"a\|b|c"]
    assert_array_equal(table.votes.sums(), [[1, 0], [0, 2], [1, 0]])
    for rows in "task,worker,value,label / a|1,x,0.1,1", "q,d,worker,label / a,1,x,1":
        answers = read_answers(save(rows), table.ids, table.classes, ["x"], **table.reading)
        assert_array_equal(answers.votes.to_matrix()[:, 0], [1, np.nan, np.nan])


def test_tables_with_no_ids_are_joined_by_row_if_they_match(save):
    votes = save("t,a,b / x,0,1 / y,1,1 / z,0,0")
    for rows, labels in ("label / 0 / 1 / 0", [0, 1, 0]), ("label / 0 /  / 1", [0, -1, 1]):
        assert read_table(votes, experts="[ab]", truth=save(rows, "u")).labels.tolist() == labels
    for rows, why in (
        ("label / 0 / 1", "2 rows for 3 cases"),
        ("t,label / y,1 / x,0 / z,0", "differ"),
    ):
        with pytest.raises(ValueError, match=why):
            read_table(votes, experts="[ab]", truth=save(rows, "u"))
    listed = {"truth": save(" / ".join(NAMES[GOLD]), "u"), "truth_columns": ["label"]}
    assert_array_equal(read_table(written(document(dict(CASES))), **listed).labels, GOLD)


def test_a_wide_export_with_routed_answers(save):
    export = save("id,label,e1,e2 / a,0,0,1 / b,1,,1")
    answers = save("task,worker,value,label / b,E1,0.2,1 / c,e2,0.2,0 / c,new,0.1,0", "u")
    table = read_table([export, answers], experts="e*")
    assert (table.ids.tolist(), table.labels.tolist()) == ([*"abc"], [0, 1, -1])
    assert table.experts == ["e1", "e2", "new"]
    assert_array_equal(table.votes.to_matrix(), [[0, 1, np.nan], [1, 1, np.nan], [np.nan, 0, 0]])


def test_label_studio_names_the_author_of_its_gold_and_tells_items_apart():
    def annotation(who, *votes, **marks):
        results = [
            {"from_name": "q", "type": "choices", "value": {"choices": [vote]}, "item_index": i}
            for i, vote in enumerate(votes)
        ]
        return {"completed_by": who, "result": results or None, **marks}

    given = [annotation(1, "a", "b"), annotation(2), annotation(9, "b", "a", ground_truth=True)]
    table = read_table(written(document([{"id": 7, "data": {}, "annotations": given}])))
    assert table.ids.tolist()[:2] == ["7|0", "7|1"]
    assert (table.labels[:2].tolist(), table.votes.triples()[2].tolist()) == ([1, 0], [0, 1])
    assert "marked as ground truth, by '9'" in table.notes[0]


def test_a_table_in_which_no_case_has_two_votes_is_called_that(save):
    notes = read_table(save("task,worker,label / a,x,0 / b,y,1")).notes
    assert "no case has two votes" in notes[-1]


def test_a_field_that_is_not_in_use_cannot_spoil_a_file(monkeypatch):
    monkeypatch.setattr("pgdefer.tables.formats.grid.MAX_COLUMNS", 9)
    rows = [
        {"task": i, "worker": w, "label": v, "text": "cut \ud83d", "more": {f"{i}{w}": [[{}], 1]}}
        for i, w, v in VOTES
    ]
    assert_is_the_crowd(read_table(written(lines(rows))))
    table = pa.Table.from_pylist([{k: row[k] for k in ("task", "worker", "label")} for row in rows])
    broken = pa.array([b"\xff"] * 36).view(pa.string())
    odd = table.add_column(0, "when", pa.array([2**62] * 36, pa.timestamp("us")))
    assert_is_the_crowd(read_table(written(parquet(odd.append_column("text", broken)))))
    with pytest.raises(ValueError, match="column 'text' is damaged"):
        read_table("export", text="text")
    assert_is_the_crowd(
        read_table(written(csv(table.to_pandas().assign(t="a?b")).replace(b"?", b"\0")))
    )


UUIDS = [uuid.UUID(int=2**127 + i) for i in range(2)]


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (pa.array([Decimal(10**30), Decimal(10**30 + 1)]), [str(10**30), str(10**30 + 1)]),
        (pa.array([Decimal("10.00"), Decimal("0.50")]), ["10", "0.5"]),
        (pa.array([2**64 - 1, 2**64 - 2], pa.uint64()), [str(2**64 - 1), str(2**64 - 2)]),
        (pa.array([u.bytes for u in UUIDS], pa.binary(16)), list(map(str, UUIDS))),
        (pa.array([b"a", b"\xff\0"], pa.large_binary()), ["a", "ff00"]),
        (
            pa.array([1, 2], pa.timestamp("ns")),
            [f"1970-01-01 00:00:00.00000000{i}" for i in (1, 2)],
        ),
        *([(pa.array(UUIDS, pa.uuid()), list(map(str, UUIDS)))] if hasattr(pa, "uuid") else []),
    ],
)
def test_ids_of_every_parquet_type(ids, expected):
    paths = written(parquet(pa.table({"id": ids, "e": [0, 1]})))
    assert read_table(paths, experts="e").ids.tolist() == expected


@pytest.mark.parametrize("escaped", [b"_x1020_", b"_x005F_x1020_"])
def test_ids_in_a_workbook_that_look_like_escapes(escaped):
    pd.DataFrame({"id": ["tile_x1020_y", "_x0010_"], "e": [0, 1]}).to_excel("a.xlsx", index=False)
    with zipfile.ZipFile("a.xlsx") as plain, zipfile.ZipFile("b.xlsx", "w") as book:
        for name in plain.namelist():
            book.writestr(name, plain.read(name).replace(b"_x1020_", escaped))
    assert read_table("b.xlsx", experts="e").ids.tolist() == ["tile_x1020_y", "_x0010_"]


def test_answers_with_only_a_quoted_header(save):
    assert not read_answers(save('"task","worker","label"'), ["a"], "01", ["x"]).votes.n_votes


@pytest.mark.parametrize("command", COMMANDS)
def test_no_repeated_option_replaces_the_earlier_one(command):
    parser = _parser()._subparsers._group_actions[0].choices[command]
    for action in parser._actions:
        if action.option_strings and action.nargs != 0:
            namespace, flag = argparse.Namespace(), action.option_strings[0]
            action(parser, namespace, "1", flag)
            try:
                action(parser, namespace, "2", flag)
            except argparse.ArgumentError:
                continue
            assert getattr(namespace, action.dest) == ["1", "2"], flag
