"""What the processes that run a model leave unimported."""

import sys
from typing import Any, cast


def without_pytorch() -> None:
    """transformers imports PyTorch wherever it is installed, which costs seconds and 400 MB for nothing.

    Call it only in a process of afterturn's own, before mlx-lm is imported.
    """
    sys.modules.setdefault("torch", cast(Any, None))
