"""One step's gradients: sites of one shape go through a back end together."""

from collections import defaultdict

import numpy as np

from afterturn.actors.kernel.backends import Backend
from afterturn.actors.kernel.workload import Workload
from afterturn.actors.runtime import memory
from afterturn.schemas.base import Array
from afterturn.schemas.messages.training import Activations


def workload_of(message: Activations) -> Workload:
    spec = message.spec
    tokens = max([1, *map(len, message.inputs)])
    return Workload.of([(site.inputs, site.outputs) for site in spec.sites], spec.rank, tokens)


def gradients_of(message: Activations, backend: Backend) -> Array:
    """Laid out as the weights are."""
    spec = message.spec
    values = np.empty(spec.size, np.float32)
    weights, gradients = spec.pairs(memory.read(message.slot)), spec.pairs(values)
    groups: defaultdict[tuple[int, ...], list[tuple[Array, ...]]] = defaultdict(list)
    sites = zip(weights, gradients, message.inputs, message.output_gradients, strict=True)
    for (_, a, b), (_, da, db), x, g in sites:
        groups[x.shape + g.shape].append((np.asarray(x, np.float32), np.asarray(g, np.float32), a, b, da, db))
    for group in groups.values():
        *operands, all_da, all_db = zip(*group, strict=True)
        for targets, results in zip((all_da, all_db), backend.gradients(*operands), strict=True):
            for target, result in zip(targets, results, strict=True):
                target[:] = result
    with np.errstate(all="ignore"):  # the optimizer counts and skips what is not finite
        values[: spec.pairs_size] *= spec.scale
    values[spec.pairs_size :] = 0 if message.extras is None else message.extras
    return values
