"""The small networks' weights, which ship beside their code."""

from collections.abc import Mapping
from importlib import resources
from typing import Any

import numpy as np
from safetensors.numpy import load

from afterturn.schemas.base import Array


def weights_in(package: str, name: str) -> dict[str, Array]:
    stored = load(resources.files(package).joinpath(name).read_bytes())
    return {key: values.astype(np.float32) for key, values in stored.items()}


def linear(weights: Mapping[str, Any], name: str, x: Any) -> Any:
    """On numpy's arrays, or PyTorch's while they are fitted."""
    return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]
