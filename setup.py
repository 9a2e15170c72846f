"""What pyproject.toml cannot declare: the package list and the optional C library."""

import sys
from pathlib import Path

from setuptools import Extension, find_namespace_packages, setup

# Host apps have their own `schemas` and `pipeline`, so these folders install under `afterturn`.
FOLDERS = ("actors", "configs", "pipeline", "schemas")
CPU = Path("actors/inference/model/cpu")

packages = [f"afterturn.{folder}" for folder in FOLDERS] + [
    f"afterturn.{folder}.{name}"
    for folder in FOLDERS
    for name in find_namespace_packages(folder, exclude=["*__pycache__*"])
]

# A plain shared library, loaded with ctypes: it needs no Python headers. Without a compiler the
# install goes on, and `cpu.prepare()` falls back.
sgemm = Extension(
    "afterturn.actors.inference.model.cpu._sgemm",
    sources=sorted(map(str, CPU.glob("*.c"))),
    depends=sorted(map(str, CPU.glob("*.h"))),
    extra_compile_args=["-O3", "-std=gnu11", "-ffp-contract=fast", "-fvisibility=hidden", "-pthread"],
    extra_link_args=["-pthread"],
    libraries=["m"],
    py_limited_api=True,
    optional=True,
)

setup(
    packages=packages,
    package_dir={f"afterturn.{folder}": folder for folder in FOLDERS},
    ext_modules=[sgemm] if sys.platform == "linux" else [],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
