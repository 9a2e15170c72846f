"""Sigmoid and attention on the C library's vector `exp`. MLX's is scalar, and costs as much as the model.

MLX has no way to put a C function in its lazy graph short of a C++ extension built against its internals.
But `addmm` copies an array and then hands it to our `cblas_sgemm`, so an `alpha` that no real product has
asks for a function of that array instead. sgemm.c has the other end.
"""

from typing import Any

import mlx.core as mx

_SIGMOID, _SOFTMAX, _CAUSAL_SOFTMAX = -(2.0**-100), -(2.0**-101), -(2.0**-102)
# Below this many elements, the extra calls cost more than they save.
_WORTHWHILE = 4096

stock_sigmoid, stock_attention = mx.sigmoid, mx.fast.scaled_dot_product_attention


def install() -> bool:
    """Only if the library answers: with any other BLAS in its place, the result would be the input."""
    x = mx.linspace(-9, 9, 64).reshape(2, -1)
    if not mx.allclose(_in_c(_SIGMOID, x), stock_sigmoid(x), atol=1e-6):
        return False
    vars(mx)["sigmoid"], vars(mx.fast)["scaled_dot_product_attention"] = sigmoid, attention
    return True


def sigmoid(x: mx.array, **options: Any) -> mx.array:
    if options or not isinstance(x, mx.array) or x.dtype != mx.float32 or x.size < _WORTHWHILE:
        return stock_sigmoid(x, **options)
    result: mx.array = _sigmoid(x)
    return result


def attention(
    q: mx.array, k: mx.array, v: mx.array, *, scale: float, mask: Any = None, **options: Any
) -> mx.array:
    batch, heads, length, _ = q.shape
    groups, keys, causal = k.shape[1], k.shape[2], isinstance(mask, str)
    unusual = any(value is not None for value in options.values()) or (
        causal and (mask != "causal" or keys < length)
    )
    if unusual or {q.dtype, k.dtype, v.dtype} != {mx.float32}:
        return stock_attention(q, k, v, scale=scale, mask=mask, **options)
    # The heads that share keys are rows of one product.
    scores = (q * scale).reshape(batch, groups, -1, q.shape[-1]) @ k.swapaxes(-1, -2)
    scores = scores.reshape(batch, heads, length, keys)
    if mask is not None and not causal:
        scores = mx.where(mask, scores, mx.finfo(mx.float32).min) if mask.dtype == mx.bool_ else scores + mask
    shares: mx.array = (_causal_softmax if causal else _softmax)(scores)
    return (shares.reshape(batch, groups, -1, keys) @ v).reshape(batch, heads, length, -1)


def _in_c(function: float, x: mx.array) -> mx.array:
    rows = x.reshape(-1, x.shape[-1])
    # `beta` carries the number of queries, from which a causal row's length follows.
    queries = x.shape[-2] if function == _CAUSAL_SOFTMAX else 1
    left, right = mx.zeros((rows.shape[0], 1)), mx.zeros((1, rows.shape[1]))
    return mx.addmm(rows, left, right, alpha=function, beta=float(queries)).reshape(x.shape)


def _differentiable(function: float) -> Any:
    def gradient(_: mx.array, slope: mx.array, y: mx.array) -> mx.array:
        if function == _SIGMOID:
            return slope * y * (1 - y)
        weighted = slope * y
        return weighted - y * weighted.sum(axis=-1, keepdims=True)

    made = mx.custom_function(lambda x: _in_c(function, x))
    made.vjp(gradient)
    return made


_sigmoid, _softmax, _causal_softmax = map(_differentiable, (_SIGMOID, _SOFTMAX, _CAUSAL_SOFTMAX))
