"""The tuned CPU path: weights as stored, float32 arithmetic, and a tape in the place of MLX's graph.

See docs/performance.md.
Call `prepare()` before `import mlx.core`, and `tune()` after it, before a model is loaded.
"""

from afterturn.actors.inference.model.cpu.blas import CpuPath, prepare
from afterturn.actors.inference.model.cpu.tuning import tune

__all__ = ["CpuPath", "prepare", "tune"]
