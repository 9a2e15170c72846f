"""The rules on imports that docs/architecture.md states."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# In each folder, a part imports only from those that come after it. Parts in one string are peers, and
# import nothing of each other.
ORDER = {
    "": ["pipeline", "actors", "schemas configs"],
    "pipeline": [
        *("__main__", "cli", "__init__ evaluation", "client", "launcher", "gateway", "export"),
        *("memory", "training", "readers", "text link"),
    ],
    "actors": ["inference kernel optimizer checkpoint", "runtime", "footprint hub lru __init__"],
    "actors/inference": [
        *(
            "actor",
            "service",
            "scheduler",
            "export",
            "serving",
            "training",
            "listening",
            "recall",
            "model",
            "__init__",
        )
    ],
}


def path_of(module):
    path = ROOT.joinpath(*module.split(".")[1:])
    return next((each for each in (path.with_suffix(".py"), path / "__init__.py") if each.is_file()), None)


def imported(path):
    """Every module that a file names, in its functions too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if path_of(name) else node.module for name in names)


SOURCES = [path for folder in ("actors", "pipeline", "schemas") for path in (ROOT / folder).rglob("*.py")]
GRAPH = {
    path: {path_of(name) for name in imported(path) if name.startswith("afterturn.")} - {None}
    for path in SOURCES
}


@pytest.mark.parametrize("folder", ORDER)
def test_imports_run_one_way(folder):
    rank = {part: place for place, peers in enumerate(ORDER[folder]) for part in peers.split()}

    def part(path):
        return path.relative_to(ROOT / folder).parts[0].removesuffix(".py")

    assert [
        f"{path.relative_to(ROOT)} imports {other.relative_to(ROOT)}"
        for path, others in GRAPH.items()
        for other in others
        if path.is_relative_to(ROOT / folder) and other.is_relative_to(ROOT / folder)
        if part(path) != part(other) and rank[part(path)] >= rank[part(other)]
    ] == []


def test_no_files_import_each_other_in_a_circle():
    assert len(list(TopologicalSorter(GRAPH).static_order())) >= len(SOURCES)


def test_the_launcher_knows_only_the_checkpoint_actors_shell():
    outside = [path for path in SOURCES if path.is_relative_to(ROOT / "pipeline")]
    names = {name for path in outside for name in imported(path) if "checkpoint" in name or name == "sqlite3"}
    assert names == {"afterturn.actors.checkpoint.actor"}


def test_only_actors_import_mlx():
    outside = [path for path in SOURCES if not path.is_relative_to(ROOT / "actors")]
    assert [path for path in outside if any(name.startswith("mlx") for name in imported(path))] == []


def test_help_loads_nothing_heavy():
    source = "import sys, afterturn.pipeline.cli; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.run([sys.executable, "-P", "-c", source], capture_output=True, text=True, check=True)
    assert not set(loaded.stdout.split()) & {"ray", "mlx", "numpy", "fastapi", "pydantic", "transformers"}
