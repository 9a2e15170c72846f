"""The LoRA kernels for an app's own arrays, in the app's process. No pipeline has to run.

A site adds `scale * (x @ a.T) @ b.T` to its output, with `a` `[rank, inputs]` and `b` `[outputs, rank]`.
`x` is `[..., inputs]`, and `g`, the loss's gradient at the site's output, is `[..., outputs]`.
"""

import functools
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from afterturn.actors.kernel.backends import Backend, open_backend
from afterturn.actors.kernel.choice import Chooser
from afterturn.actors.kernel.workload import TYPICAL, Workload
from afterturn.actors.optimizer import adamw
from afterturn.schemas.base import Array
from afterturn.schemas.config import KernelConfig, OptimizerConfig
from afterturn.schemas.errors import InvalidInput
from afterturn.schemas.lora import LoraSpec, Site
from afterturn.schemas.toml import validated
from afterturn.schemas.versions import BlockState

T = TypeVar("T")

# The Neural Engine and MLX's streams each belong to one thread, whichever thread the app calls from.
_device_thread = ThreadPoolExecutor(1, "afterturn-kernels")


def lora_forward(
    x: ArrayLike, a: ArrayLike, b: ArrayLike, *, scale: float = 1.0, backend: str = "numpy"
) -> Array:
    """What the site adds to its output. `backend` is "numpy", "mlx", "ane" or "auto"."""
    a, b = _weights(a, b)
    x = _activations("x", x, a.shape[1])
    added = _run(backend, a, b, lambda on: on.up(on.down([_rows(x)], [a]), [b]))
    return _scaled(added[0], scale).reshape(*x.shape[:-1], len(b))


def lora_backward(
    x: ArrayLike, g: ArrayLike, a: ArrayLike, b: ArrayLike, *, scale: float = 1.0, backend: str = "numpy"
) -> tuple[Array, Array]:
    """The gradients of `a` and of `b`, summed over all tokens."""
    a, b = _weights(a, b)
    x, g = _activations("x", x, a.shape[1]), _activations("g", g, len(b))
    if x.shape[:-1] != g.shape[:-1]:
        raise InvalidInput(f"x and g must cover the same tokens, but have the shapes {x.shape} and {g.shape}")
    da, db = _run(backend, a, b, lambda on: on.gradients([_rows(x)], [_rows(g)], [a], [b]))
    return _scaled(da[0], scale), _scaled(db[0], scale)


class LoraSite:
    """One site that trains: a copy of `a` and `b`, with the state of the pipeline's own AdamW.

    `optimizer` takes the keys of the config's `[optimizer]` table, such as `learning_rate`.
    """

    def __init__(
        self, a: ArrayLike, b: ArrayLike, *, scale: float = 1.0, backend: str = "numpy", **optimizer: Any
    ) -> None:
        a, b = _weights(a, b)
        self._backend = _config(backend).backend
        self._optimizer = validated(OptimizerConfig, optimizer, "optimizer")
        site = Site(name="site", layer=0, inputs=a.shape[1], outputs=len(b))
        self._spec = LoraSpec(sites=[site], rank=len(a), scale=_finite(scale), reach="all")
        weights = np.concatenate([a, b], axis=None)
        zeros = np.zeros_like(weights)
        self._state = BlockState(
            spec=self._spec, weights=weights, first_moment=zeros, second_moment=zeros, steps=0
        )

    @property
    def a(self) -> Array:
        return next(self._spec.pairs(self._state.weights))[1]

    @property
    def b(self) -> Array:
        return next(self._spec.pairs(self._state.weights))[2]

    @property
    def steps(self) -> int:
        return self._state.steps

    def forward(self, x: ArrayLike) -> Array:
        return lora_forward(x, self.a, self.b, scale=self._spec.scale, backend=self._backend)

    def micro_step(self, x: ArrayLike, g: ArrayLike) -> float | None:
        """Backward, then update. Gives the gradient's norm, or None if it is not finite and was skipped."""
        pair = lora_backward(x, g, self.a, self.b, scale=self._spec.scale, backend=self._backend)
        gradient = np.concatenate(pair, axis=None)
        state = adamw.step(self._state, gradient, self._optimizer, self._optimizer.learning_rate)
        if state is None:
            return None
        self._state = state
        return adamw.norm(gradient)


def _run(name: str, a: Array, b: Array, kernels: Callable[[Backend], T]) -> T:
    if _config(name).backend != "numpy":
        # Any back end but numpy is first checked in a child process, where a crash spares the app.
        workload = Workload.of([(a.shape[1], len(b))], len(a)) if name == "auto" else TYPICAL
        name = _chooser(name).choose(workload).backend
    if name == "numpy":
        return kernels(_opened(name))
    return _device_thread.submit(lambda: kernels(_opened(name))).result()


@functools.cache
def _chooser(name: str) -> Chooser:
    return Chooser(_config(name))


@functools.cache
def _opened(name: str) -> Backend:
    return open_backend(name, KernelConfig())


def _config(backend: str) -> KernelConfig:
    return validated(KernelConfig, {"backend": backend}, "kernel")


def _weights(a: ArrayLike, b: ArrayLike) -> tuple[Array, Array]:
    a, b = _floats("a", a), _floats("b", b)
    if a.ndim != 2 or b.ndim != 2 or len(a) != b.shape[1] or not (a.size and b.size):
        raise InvalidInput(f"a must be [rank, inputs] and b [outputs, rank], not {a.shape} and {b.shape}")
    return a, b


def _activations(name: str, values: ArrayLike, width: int) -> Array:
    values = _floats(name, values)
    if values.shape[-1:] != (width,):
        raise InvalidInput(f"{name} must be [..., {width}] to fit the weights, not {values.shape}")
    return values


def _floats(name: str, values: ArrayLike) -> Array:
    try:
        return np.asarray(values).astype(np.float32, casting="same_kind", copy=False)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InvalidInput(f"{name} cannot be read as an array of real numbers: {error}") from None


def _finite(scale: float) -> float:
    if not math.isfinite(scale):
        raise InvalidInput(f"scale must be finite, not {scale}")
    return float(scale)


def _rows(values: Array) -> Array:
    return values.reshape(-1, values.shape[-1])


def _scaled(values: Array, scale: float) -> Array:
    with np.errstate(all="ignore"):
        return values * _finite(scale)
