"""The base model with taps in it. Its own forward pass runs; the taps only watch and substitute.

A tap on each projection adds the LoRA and, in training, records the input and adds a probe. A tap on
each layer records its output or returns a stored one. MLX is lazy, so what nobody reads is not run.
For the same reason, other weights can stand in for the model's while a graph is built, and no longer.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import mlx.core as mx
import mlx.nn as nn
from mlx.utils import tree_unflatten
from mlx_lm.models.cache import KVCache, make_prompt_cache

from afterturn.actors.inference.model.cpu.weights import Parameters
from afterturn.actors.inference.model.methods import Tensors, after_bottleneck, lay_prefix
from afterturn.actors.inference.model.taps import Capture, Lora, Pass, on_prompt
from afterturn.schemas.lora import Site

__all__ = ["Cache", "Capture", "Lora", "Network", "Pass", "can_merge", "merge", "on_prompt"]

Cache = list[Any]

# Caches are copied on write, so the 256-token growth step of mlx-lm would be mostly padding to copy.
_CACHE_STEP = 32


class Network:
    def __init__(self, model: Any, may_round: bool = False) -> None:
        """`may_round` lets a CPU that is faster in bfloat16 multiply in that."""
        self.model = model
        self.may_round = may_round
        self.depth = len(model.layers)
        self.sites: list[Site] = []
        self.weights = Parameters(model)
        self._pass = Pass()
        self._last_output: Any = None
        self.splits_head = False
        # That of the layers' output, which the probe below finds.
        self.dtype = mx.float32
        layer_paths = {id(module): path for path, module in model.named_modules()}
        paths = [f"{layer_paths[id(layer)]}." for layer in model.layers]
        self._layers = {
            name: index for name in self.weights for index, path in enumerate(paths) if name.startswith(path)
        }
        for index, layer in enumerate(model.layers):
            _tap(layer, self._layer_tap(index))
            for path, module in sorted(layer.named_modules(), key=lambda named: named[0]):
                if isinstance(module, nn.Linear | nn.QuantizedLinear):
                    self.sites.append(_site(f"{layer_paths[id(layer)]}.{path}", index, module))
                    _tap(module, self._site_tap(self.sites[-1].name))
        self.splits_head = self._head_splits()

    def layer_of(self, name: str) -> int | None:
        """Of a weight. None is outside the layers."""
        return self._layers.get(name)

    def dtype_under(self, weights: Tensors) -> mx.Dtype:
        return next(iter(weights.values())).dtype if weights else self.dtype

    @contextmanager
    def training(self) -> Iterator[None]:
        """Some Metal kernels have no gradient, and are left out in this mode."""
        self.model.train()
        try:
            yield
        finally:
            self.model.eval()

    def new_cache(self) -> Cache:
        cache: Cache = make_prompt_cache(self.model)
        for layer in cache:
            if type(layer) is KVCache:
                layer.step = _CACHE_STEP
        return cache

    def logits(self, tokens: mx.array, cache: Cache | None, run: Pass) -> mx.array:
        for lora in run.using("prefix"):
            cache = cache or self.new_cache()
            lay_prefix(lora.extras, cache, tokens.shape[0], self.dtype_under(run.weights))
        others = run.weights
        for lora in run.using("full"):
            others = others | lora.standing_in(run.weights or self.weights)
        self._pass = run
        try:
            self._hold(others)
            logits: mx.array = self.model(tokens, cache=cache)
            return logits
        finally:
            self._pass = Pass()
            self._hold({name: self.weights.stored[name] for name in others})

    def hidden(self, tokens: mx.array, cache: Cache | None, run: Pass) -> mx.array:
        """The last layer's output, so that `head` can be run on the few positions that need it."""
        logits = self.logits(tokens, cache, run)
        return _states(run.outputs[self.depth - 1]) if self.splits_head or run.stop else logits

    def head(self, rows: mx.array, loras: Sequence[Lora] = (), weights: Tensors | None = None) -> mx.array:
        """Logits for rows of `hidden`: the model itself, with every layer skipped."""
        if not self.splits_head:
            return rows
        output = (rows[None], *self._last_output[1:]) if isinstance(self._last_output, tuple) else rows[None]
        tokens = mx.zeros((1, rows.shape[0]), mx.int32)
        full = [lora for lora in loras if lora.spec.method == "full"]
        run = Pass(frozen=full, skip=self.depth, skipped=output, weights=weights or {})
        return self.logits(tokens, None, run)[0]

    def is_separable(self) -> bool:
        """Whether each layer passes on one array and nothing else."""
        plain = isinstance(self._last_output, mx.array) and self.splits_head
        return plain and self.can_skip(self.depth // 2) and self.can_skip(self.depth - 1)

    def can_skip(self, layers: int) -> bool:
        """Whether the output of the lowest `layers` layers is all that the rest need from them."""
        if layers == 0:
            return True
        tokens, whole = _probe_tokens(), Pass()
        expected = self.logits(tokens, None, whole)
        cached = Pass(skip=layers, skipped=whole.outputs[layers - 1])
        return _agrees(lambda: self.logits(tokens, None, cached), expected)

    def _hold(self, weights: Tensors) -> None:
        if weights:
            self.model.update(tree_unflatten(list(weights.items())))

    def _head_splits(self) -> bool:
        whole = Pass()
        expected = self.logits(_probe_tokens(), None, whole)
        self._last_output, self.splits_head = whole.outputs[self.depth - 1], True
        self.dtype = _states(self._last_output).dtype
        return _agrees(lambda: self.head(_states(self._last_output)[0]), expected[0])

    def _layer_tap(self, index: int) -> Callable[..., Any]:
        def call(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            run = self._pass
            if index < run.skip:
                run.outputs[index] = run.skipped
            elif run.stop is not None and index >= run.stop:
                run.outputs[index] = run.outputs[index - 1]
            else:
                run.outputs[index] = _with_bottlenecks(run, index, original(*args, **kwargs))
            return run.outputs[index]

        return call

    def _site_tap(self, name: str) -> Callable[..., mx.array]:
        def call(original: Callable[[mx.array], mx.array], x: mx.array) -> mx.array:
            y, lora, capture = original(x), self._pass.lora, self._pass.capture
            for each in self._pass.frozen:
                if name in each.pairs:
                    y = y + each.change(name, x).astype(y.dtype)
            for row, own in enumerate(self._pass.row_loras):
                for each in own:
                    if name in each.pairs:
                        y[row] += each.change(name, x[row]).astype(y.dtype)
            if lora is None or name not in lora.pairs:
                return y
            x = x.astype(mx.float32)
            if capture is not None and capture.dropout:
                x = capture.dropped(name, x)
            change = lora.change(name, x)
            if capture is not None and name in capture.probes:
                capture.inputs[name] = x
                change = change + capture.probes[name].reshape(change.shape)
            return y + change.astype(y.dtype)

        return call


def can_merge(cache: Cache) -> bool:
    return all(hasattr(layer, "merge") for layer in cache)


def merge(caches: Sequence[Cache]) -> Cache:
    """One cache with a row for each of these, padded on the left."""
    if len(caches) == 1:
        return caches[0]
    merged = [layers[0].merge(list(layers)) for layers in zip(*caches, strict=True)]
    for layer in merged:
        layer.step = _CACHE_STEP
    return merged


def _with_bottlenecks(run: Pass, layer: int, output: Any) -> Any:
    states = given = _states(output)
    for lora in run.using("bottleneck"):
        states = after_bottleneck(lora.extras, lora.spec.scale, layer, states)
    for row, own in enumerate(run.row_loras):
        for lora in own:
            if lora.spec.method == "bottleneck":
                states[row] = after_bottleneck(lora.extras, lora.spec.scale, layer, states[row])
    if states is given:
        return output
    return states if isinstance(output, mx.array) else (states, *output[1:])


def _tap(module: Any, call: Callable[..., Any]) -> None:
    """Subclasses one module in place, which keeps its attributes and the names of its weights."""
    kind = type(module)

    def tapped(self: Any, *args: Any, **kwargs: Any) -> Any:
        return call(kind.__call__.__get__(self), *args, **kwargs)

    object.__setattr__(module, "__class__", type(kind.__name__, (kind,), {"__call__": tapped}))


def _site(name: str, layer: int, module: Any) -> Site:
    outputs, inputs = module.weight.shape
    if isinstance(module, nn.QuantizedLinear):
        inputs = inputs * 32 // module.bits
    return Site(name=name, layer=layer, inputs=inputs, outputs=outputs)


def _states(output: tuple[mx.array, ...] | list[mx.array] | mx.array) -> mx.array:
    return output[0] if isinstance(output, tuple | list) else output


def _probe_tokens() -> mx.array:
    return mx.arange(10, 16)[None]


def _agrees(compute: Callable[[], mx.array], expected: mx.array) -> bool:
    try:
        return bool(mx.allclose(compute(), expected, rtol=1e-4, atol=1e-4))
    except (ValueError, TypeError, IndexError, AttributeError):  # the layers pass more than one array
        return False
