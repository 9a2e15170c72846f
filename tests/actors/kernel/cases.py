"""Operands, and the four kernels in float64, written apart from the product's formulas."""

import numpy as np

LIMITS = {"NumpyBackend": 1e-5, "MlxBackend": 1e-5, "AneBackend": 5e-3}


def operands(sites=2, tokens=37, inputs=75, outputs=50, rank=3, seed=0, **magnitudes):
    random = np.random.default_rng(seed)
    shapes = {"x": (tokens, inputs), "g": (tokens, outputs), "h": (tokens, rank)}
    shapes |= {"a": (rank, inputs), "b": (outputs, rank)}
    return {
        name: (magnitudes.get(name, 1) * random.standard_normal((sites, *shape))).astype(np.float32)
        for name, shape in shapes.items()
    }


def exact(case):
    x, g, h, a, b = (case[name].astype(np.float64) for name in "xghab")
    weight_gradient = g.mT @ x
    return {"down": x @ a.mT, "up": h @ b.mT, "da": b.mT @ weight_gradient, "db": weight_gradient @ a.mT}


def computed(backend, case):
    x, g, h, a, b = (case[name] for name in "xghab")
    da, db = backend.gradients(x, g, a, b)
    return {"down": backend.down(x, a), "up": backend.up(h, b), "da": da, "db": db}


def error(found, wanted):
    """Of the worst site. Where the answer is zero, nothing else will do."""
    assert found.shape == wanted.shape
    assert found.dtype == np.float32
    miss, size = (np.linalg.norm(each, axis=(-2, -1)) for each in (found - wanted, wanted))
    return np.max(miss / np.maximum(size, 1e-300))


def errors(backend, case):
    found, wanted = computed(backend, case), exact(case)
    return {name: error(found[name], wanted[name]) for name in wanted}


def assert_conforms(backend, case):
    found = errors(backend, case)
    assert all(each <= LIMITS[type(backend).__name__] for each in found.values()), found
