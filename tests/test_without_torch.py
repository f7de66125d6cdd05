import subprocess
import sys

import numpy as np
import pytest

from pgdefer import neural
from pgdefer.joint import Linear


def test_nothing_imports_torch_unless_asked():
    code = "import sys, pgdefer.neural, pgdefer.cli.reproduce; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_training_without_torch_names_the_extra(monkeypatch):
    monkeypatch.setattr(neural, "has_torch", lambda: False)
    with pytest.raises(ModuleNotFoundError, match=r"\[torch\]"):
        neural.fit_networks  # noqa: B018


def test_a_network_is_plain_arrays():
    absolute = Linear(np.array([[1.0, -1.0]]), np.zeros(2)), Linear(np.ones((2, 1)), -np.ones(1))
    assert neural.Network(absolute).logits([[-3.0], [0.5]])[:, 0] == pytest.approx([2, -0.5])
