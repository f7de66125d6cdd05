from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of third-party data, which is not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the third-party data is not in ../shared/data")
    return folder


@pytest.fixture
def few_replays(monkeypatch):
    """Fits `max_gap` on every tenth replay, for tests that are not about routing."""
    from pgdefer.operations import equalising

    every = equalising._deployments
    monkeypatch.setattr(equalising, "_deployments", lambda *given: list(every(*given))[3::10])


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Saves rows, written with a slash between them."""
    monkeypatch.chdir(tmp_path)

    def save(rows, name="t.csv"):
        (tmp_path / name).write_text(rows.replace(" / ", "\n") + "\n", "utf-8")
        return name

    return save
