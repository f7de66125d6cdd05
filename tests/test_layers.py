"""Imports run one way: between the layers, between sibling folders and between files."""

import ast
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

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


@cache
def modules():
    paths = PACKAGE.rglob("*.py")
    return {p.relative_to(PACKAGE).with_suffix("").parts: ast.parse(p.read_bytes()) for p in paths}


@cache
def imports():
    """Each (importer, imported), also where it is only for types or inside a function."""
    found = set()
    for parts, tree in modules().items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = (*parts[: -node.level], *filter(None, (node.module or "").split(".")))
                for name in node.names:
                    inner = (*base, name.name)
                    files = inner, (*inner, "__init__"), base, (*base, "__init__")
                    found.add((parts, next(file for file in files if file in modules())))
    return found


def assert_no_circle(pairs):
    graph = defaultdict(set)
    for importer, imported in pairs:
        graph[importer] |= {imported} - {importer}
    TopologicalSorter(graph).prepare()  # Its error lists the circle.


def test_imports_follow_the_layers():
    layer = {name: number for number, names in enumerate(LAYERS) for name in names}
    assert not [(a, b) for a, b in imports() if layer[b[0]] > layer[a[0]]]


def test_no_files_import_each_other_in_a_circle():
    assert_no_circle(imports())


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_sibling_folders_import_one_way(depth):
    assert_no_circle((a[:depth], b[:depth]) for a, b in imports())


def test_a_type_name_has_one_meaning():
    homes = defaultdict(list)
    for parts, tree in modules().items():
        for node in tree.body:
            is_alias = isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
            name = node.targets[0].id if is_alias else getattr(node, "name", "")
            if name[:1].isupper() and not name.isupper():
                homes[name].append("/".join(parts))
    assert not {name: files for name, files in homes.items() if len(files) > 1}
