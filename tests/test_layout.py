"""The rules on imports that docs/architecture.md states."""

import ast
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
ACTORS = ("inference", "kernel", "optimizer", "checkpoint")


def imports(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    banned = {"schemas": ("afterturn.actors", "afterturn.pipeline", "mlx"), "actors": ("afterturn.pipeline",)}
    banned["pipeline"] = ("mlx",)
    for actor in ACTORS:
        banned[f"actors/{actor}"] = tuple(f"afterturn.actors.{other}" for other in ACTORS if other != actor)
    assert {
        name for folder, starts in banned.items() for name in imports(folder) if name.startswith(starts)
    } == set()


def test_help_loads_nothing_heavy():
    source = "import sys, afterturn.pipeline.cli; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.run([sys.executable, "-P", "-c", source], capture_output=True, text=True, check=True)
    assert not set(loaded.stdout.split()) & {"ray", "mlx", "numpy", "fastapi", "pydantic", "transformers"}
