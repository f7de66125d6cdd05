"""Each folder imports only from its own layer and those before it."""

import ast
from pathlib import Path

import pgdefer

PACKAGE = Path(pgdefer.__file__).parent
LAYERS = [
    {"kernels"},
    {"core", "simulate", "bounds", "sets"},
    {"solvers", "testing"},
    {"fairness", "committees", "joint", "neural"},
    {"tables"},
    {"model"},
    {"operations"},
    {"estimator", "evaluation"},
    {"cli", "__main__", "__init__"},
]


def test_imports_follow_the_layers():
    layer = {name: number for number, names in enumerate(LAYERS) for name in names}
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                for name in (
                    [node.module.split(".")[0]] if node.module else [a.name for a in node.names]
                ):
                    assert layer[name] <= layer[parts[0]], f"{path} imports {name}"
