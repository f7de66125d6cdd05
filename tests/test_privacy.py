"""What is made to be sent holds no case's text, id or rare value, and no folder's name."""

import base64
import re
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest

from tests.test_commands import cases_frame, run  # noqa: F401

MARKER = re.compile("secret|8675309", re.IGNORECASE)
FOLDER = Path("secret folder")


@pytest.fixture
def planted(run, few_replays):  # noqa: F811
    """A wide and a long table, with markers wherever a reader's note or a learner might look."""
    FOLDER.mkdir()
    frame = cases_frame(150)
    number = pd.Series(range(150)).astype(str)
    frame = frame.assign(
        id="secret id " + number,
        text=frame.text + " secret " + number,
        email="secret" + (number.astype(int) // 2).astype(str) + "@example.org",
        site=["secret site", "Secret  SITE", "secret place", *frame.site[3:]],
        kind=["secret kind", "Secret Kind", "7", *frame.kind[3:]],
        phone=[8675309] + [np.nan] * 149,
        balance=[8675309] + [0] * 149,
        thread="secret thread " + (number.astype(int) // 3).astype(str),
        p=np.where(frame.length > 0.5, 0.7, 0.3),
        day=np.arange(150) // 10,
        chance=1.0,
        share=1 + np.arange(150) % 2,
    )
    frame.to_csv(FOLDER / "wide.csv", index=False)
    votes = frame.melt("id", [f"E{j}" for j in range(5)], "worker", "vote")
    votes[votes.id != "secret id 5"].to_csv(FOLDER / "votes.csv", index=False)
    frame[:-3].drop(columns=votes.worker.unique()).to_csv(FOLDER / "truth.csv", index=False)
    (FOLDER / "roster.csv").write_text("worker,cost,secret\nE0,1,\nE1,2,\nE2,1,\n")
    votes[["id", "worker"]].to_csv(FOLDER / "on.csv", header=["task", "worker"], index=False)
    votes[:40].to_csv(FOLDER / "log.csv", header=["task", "worker", "label"], index=False)
    return run


WIDE = [FOLDER / "wide.csv", "--experts", "E?", "--positive", "remove"]
LONG = [FOLDER / "votes.csv", f"--truth={FOLDER / 'truth.csv'}", "--id", "id", "--positive=remove"]
FEATURES = [f"--features={name}" for name in ("email", "kind", "phone", "balance", "length")]
OPTIONS = {
    "features": [*WIDE, *FEATURES, "--features=text", "--features=thread", "--weight=share"],
    "text": [*LONG, "--text=text", "--keep-together=thread", "--group=email", "--budget=2"],
    "gate": [*WIDE, *FEATURES, "--categorical=phone", "--group=site", "--gate=group"],
    "bound": [*LONG, *FEATURES, "--group=site", "--max-gap=0.3", "--classifier-column=p"],
    "use-group": [*WIDE, "--group=site", "--max-gap=0.3", "--use-group", "--miss-cost=2"],
}


def sent(path):
    """A file's text, with that of the pictures inside it."""
    text, picture = Path(path).read_text("utf-8"), re.compile(r"base64,([\w+/=]+)")
    return picture.sub(lambda found: re.sub(r"\d", "", str(base64.b64decode(found[1]))), text)


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_the_model_file_holds_no_marker(planted, options):
    planted("fit", *options, "-o", FOLDER / "model.json")
    assert not MARKER.search(sent(FOLDER / "model.json"))


@pytest.mark.parametrize("name", ["text", "bound"])
def test_the_report_holds_no_marker(planted, name):
    files = [f"--roster={FOLDER / 'roster.csv'}", "--available", (FOLDER / "on.csv").resolve()]
    files += ["--figure", FOLDER / "f.png", "--report", FOLDER / "r.html"]
    shown = planted("evaluate", *OPTIONS[name], "--folds", 2, *files)
    page = sent(FOLDER / "r.html")
    assert "secret id" in shown.err
    assert not MARKER.search(page)
    assert "evaluate votes.csv --truth=truth.csv" in page
    assert "on how it read the files" in page


def test_nor_do_a_promise_and_the_page_that_monitors_it(planted):
    model, page, gold = FOLDER / "model.json", FOLDER / "page.html", FOLDER / "gold.csv"
    gold.write_text("id,label\nsecret id 0,keep\nsecret id 1,remove\nsecret stranger,keep\n")
    logs = ["--answers", FOLDER / "log.csv", "--gold", gold, "--time=day", "--gold-chance=chance"]
    terms = ["--max-error=0.3", "--gold-cost=20", "--rounds=1", f"--roster={FOLDER / 'roster.csv'}"]
    planted("promise", *WIDE, *FEATURES, *logs, *terms, "-o", model)
    files = ["--suspects", FOLDER / "suspects.csv", "--report", page]
    shown = planted("monitor", model, WIDE[0], *logs, "--group=site", *files)
    assert "secret" in shown.err
    assert not MARKER.search(sent(model) + sent(page))


def test_a_matplotlibrc_changes_no_figure(run):  # noqa: F811
    hostile = {"text.usetex": True, "font.size": 90, "savefig.bbox": "tight", "savefig.dpi": 9e3}
    pictures = []
    for settings in {}, hostile:
        with matplotlib.rc_context(settings):
            run("verify", "--max-iter", 30)
        pictures.append(Path("pgdefer-verify.png").read_bytes())
    assert pictures[0] == pictures[1]
